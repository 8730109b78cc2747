"""What vLLM's metrics say of each data-parallel rank."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass

_SAMPLE = re.compile(r"^vllm:(\w+)\{(.*)\} (\S+)$", re.MULTILINE)
# A long prompt moves no token counter until it is through, but it fills the cache.
_PROGRESS = ("prompt_tokens_total", "generation_tokens_total", "kv_cache_usage_perc")
_PENDING = ("num_requests_running", "num_requests_waiting")


@dataclass(frozen=True)
class RankMetrics:
    progress: tuple[float, ...] = ()
    pending: float = 0


def _samples(metrics: str, names: Collection[str]) -> Iterator[tuple[str, int | None, float]]:
    """Each one's name, rank and value."""
    for name, labels, value in _SAMPLE.findall(metrics):
        if name in names:
            rank = re.search(r'\bengine="(\d+)"', labels)
            yield name, int(rank[1]) if rank else None, float(value)


def readings_in(metrics: str) -> dict[int, RankMetrics]:
    found: dict[int, RankMetrics] = {}
    for name, rank, value in _samples(metrics, _PROGRESS + _PENDING):
        so_far = found.get(rank or 0, RankMetrics())
        if name in _PROGRESS:
            found[rank or 0] = RankMetrics((*so_far.progress, value), so_far.pending)
        else:
            found[rank or 0] = RankMetrics(so_far.progress, so_far.pending + value)
    return found


def load_in(metrics: str) -> tuple[int, int, float] | None:
    """The requests that run and that wait, and how full the fullest rank's cache is. None with no statistics."""
    samples = list(_samples(metrics, (*_PENDING, "kv_cache_usage_perc")))
    running, waiting = (int(sum(value for name, __, value in samples if name == meant)) for meant in _PENDING)
    fullest = max((value for name, __, value in samples if name not in _PENDING), default=0)
    return (running, waiting, round(fullest, 3)) if samples else None


def finished_by_rank(metrics: str) -> dict[str, float]:
    counts: dict[str, float] = {}
    for __, rank, value in _samples(metrics, ["request_success_total"]):
        if rank is not None:
            counts[str(rank)] = counts.get(str(rank), 0) + value
    return counts
