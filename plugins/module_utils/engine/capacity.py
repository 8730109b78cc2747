"""What an engine says of its memory, in the log of its start and in its metrics."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence

from ..contracts.capacity import Capacity

_WEIGHTS = re.compile(r"Model loading took (\d+\.?\d*) Gi?B")
# On GPUs, on GPUs with kv-cache-memory-bytes, and on CPUs.
_CACHE = re.compile(
    r"Available KV cache memory: (\d+\.?\d*) GiB"
    r"|reserved (\d+\.?\d*) ?GiB memory for KV Cache"
    r"|set \((\d+\.?\d*)/[\d.]+\) GiB for KV cache"
)
_TOKENS = re.compile(r"KV cache size: (\d[\d,]*) tokens")
_CONCURRENCY = re.compile(r"Maximum concurrency for [\d,]+ tokens per request: (\d+\.?\d*)x")
_CONFIG = re.compile(r"^vllm:cache_config_info\{.*", re.MULTILINE)
_GIB = 2**30


def in_log(lines: Sequence[str]) -> Capacity:
    """Of the last start in these lines."""
    began = max((number for number, line in enumerate(lines) if line.startswith("rackrail: starting")), default=0)
    text = "\n".join(lines[began:])
    return _tightest(*(_numbers(pattern, text) for pattern in (_WEIGHTS, _CACHE, _TOKENS, _CONCURRENCY)))


def in_metrics(metrics: str) -> Capacity:
    """Older engines give only blocks. Those are summed over the ranks, and overstate a hybrid model's tokens."""
    config = "\n".join(_CONFIG.findall(metrics))
    labels = ("kv_cache_memory_bytes", "kv_cache_size_tokens", "kv_cache_max_concurrency")
    sizes, tokens, requests = (_numbers(re.compile(rf'\b{label}="(\d+\.?\d*)"'), config) for label in labels)
    return _tightest([], [size / _GIB for size in sizes], tokens, requests)


def joined(accounts: Sequence[Capacity]) -> Capacity:
    return _tightest(
        (account["weights_gib"] for account in accounts),
        (account["kv_gib"] for account in accounts),
        (account["kv_tokens"] for account in accounts),
        (account["concurrency"] for account in accounts),
    )


def _numbers(pattern: re.Pattern[str], text: str) -> list[float]:
    return [float("".join(found.groups("")).replace(",", "")) for found in pattern.finditer(text)]


def _tightest(
    weights: Iterable[float | None],
    cache: Iterable[float | None],
    tokens: Iterable[float | None],
    requests: Iterable[float | None],
) -> Capacity:
    """Each figure from the rank where it is worst, as the estimate has it. An encoder has no cache, and may say 0."""
    heaviest = max(filter(None, weights), default=None)
    least_cache, least_tokens, fewest = (min(filter(None, each), default=None) for each in (cache, tokens, requests))
    return {
        "weights_gib": heaviest and round(heaviest, 2),
        "kv_gib": least_cache and round(least_cache, 2),
        "kv_tokens": int(least_tokens) if least_tokens else None,
        "concurrency": fewest and round(fewest, 2),
    }
