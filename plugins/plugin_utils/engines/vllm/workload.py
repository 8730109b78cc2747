"""The flags and variables that bear on a layout or on memory."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, TypeVar

from ...base import parsers
from ...base.argv import Flags
from ...base.problems import Problems, refusal
from .flags import field_of

T = TypeVar("T")

# vLLM's own default has been 0.9, 0.92 and 1.0, so the plan always passes one.
DEFAULT_UTILIZATION = 0.9
_POOLING_TASKS = ("embed", "embedding", "score", "classify", "reward")
_CACHE_TYPE = r"auto|(b?float16)|(fp8|int8|nvfp4|turboquant)\w*"


@dataclass(frozen=True)
class Workload:
    """A `max_model_len` of None is the model's own, and one of 0 is whatever fits.

    `batched_tokens` of None is the engine's default. A model that `speculates` drafts with layers of its own.
    """

    utilization: float = DEFAULT_UTILIZATION
    max_model_len: int | None = None
    allow_longer: bool = False
    batched_tokens: int | None = None
    async_scheduling: bool = True
    block_size: int | None = None
    dtype: str = "auto"
    quantization: str | None = None
    kv_cache_dtype: str = "auto"
    kv_cache_bytes: int | None = None
    offloaded_gib: float = 0
    offloads_ngrams: bool = True
    one_kv_group: bool = False
    state_dtype: str = "auto"
    pools: bool = False
    speculates: bool = False
    draft_model: str | None = None
    draft_tokens: int = 0
    draft_tensor: int | None = None
    lora_slots: int = 0
    lora_rank: int = 16
    context_parallel: int = 1
    eplb: bool = False
    redundant_experts: int | None = None
    partition: tuple[int, ...] | None = None
    aiter_mla: bool = False
    all2all: str | None = None

    @property
    def plain_bytes(self) -> int:
        """Of a number that is not quantised. vLLM loads 32-bit weights as 16-bit ones unless it is told not to."""
        return 4 if self.dtype in ("float", "float32") else 2


def read_workload(args: Flags, env: Mapping[str, str | None], all2all: str | None = None) -> Workload:
    problems, count = Problems(), parsers.integer(1, 2**24)

    def flag(name: str, read: Callable[[Any], T], default: T, value: Any = None) -> T:
        value = args.get(name, value)
        with problems.collect(f"args.{name}"):
            return default if value is None else read(value)
        return default

    def is_on(name: str, default: str = "0") -> bool:
        return (env.get(name) or default).lower() in ("1", "true")

    def speculation(name: str, default: T) -> int | T:
        value = field_of(args, "speculative-config", name)
        with problems.collect(f"args.speculative-config.{name}"):
            return default if value is None else parsers.integer(0, 2**16)(value)
        return default

    speculates = "mtp" in str(field_of(args, "speculative-config", "method"))
    draft_model = field_of(args, "speculative-config", "model")
    has_draft_model = draft_model and not speculates and draft_model not in ("ngram", "[ngram]", "suffix")
    partition = None
    with problems.collect("env.VLLM_PP_LAYER_PARTITION"):
        partition = parsers.list_of(count)(env.get("VLLM_PP_LAYER_PARTITION") or []) or None
    redundant = field_of(args, "eplb-config", "num_redundant_experts")
    workload = Workload(
        utilization=flag("gpu-memory-utilization", parsers.number(0.001, 1), DEFAULT_UTILIZATION),
        max_model_len=flag("max-model-len", lambda value: 0 if value in (-1, "-1", "auto") else _size(value), None),
        allow_longer=is_on("VLLM_ALLOW_LONG_MAX_MODEL_LEN") or args.get("rope-scaling") is not None,
        batched_tokens=flag("max-num-batched-tokens", _size, None),
        async_scheduling=args.get("async-scheduling") is not False,
        block_size=flag("block-size", count, None),
        dtype=flag("dtype", parsers.text, "auto"),
        quantization=flag("quantization", parsers.text, None),
        kv_cache_dtype=flag("kv-cache-dtype", parsers.matching(_CACHE_TYPE, "a KV cache type", "fp8"), "auto"),
        kv_cache_bytes=flag("kv-cache-memory-bytes", _size, None),
        offloaded_gib=flag("cpu-offload-gb", parsers.number(0, 2**20), 0.0),
        offloads_ngrams=str(field_of(args, "engram-config", "cpu_offload")).lower() != "false",
        one_kv_group=args.get("disable-hybrid-kv-cache-manager") is True,
        state_dtype=flag("mamba-ssm-cache-dtype", parsers.text, "auto"),
        pools=args.get("runner") == "pooling" or any(args.get(name) in _POOLING_TASKS for name in ("convert", "task")),
        speculates=speculates,
        draft_model=str(draft_model) if has_draft_model else None,
        draft_tokens=speculation("num_speculative_tokens", 0),
        draft_tensor=speculation("draft_tensor_parallel_size", None),
        lora_slots=flag("max-loras", count, 1) if args.get("enable-lora") is True else 0,
        lora_rank=flag("max-lora-rank", count, 16),
        context_parallel=flag("decode-context-parallel-size", count, 1),
        eplb=args.get("enable-eplb") is True,
        redundant_experts=flag("num-redundant-experts", parsers.integer(0, 2**16), None, redundant),
        partition=partition,
        aiter_mla=is_on("VLLM_ROCM_USE_AITER") and is_on("VLLM_ROCM_USE_AITER_MLA", "1"),
        all2all=all2all,
    )
    problems.raise_any()
    return workload


def _size(value: Any) -> int:
    """As vLLM reads it: 32k is 32,000 and 32K is 32,768."""
    found = re.fullmatch(r"(\d{1,15}(?:\.\d+)?)([kmgtKMGT]?)", str(value).strip())
    if not found or float(found[1]) == 0 or (not found[2] and "." in found[1]):
        raise refusal(f"{value!r} is not a size", "Write it like 8192 or 32K.")
    power = " kmgt".index(found[2].lower() or " ")
    return max(int(float(found[1]) * (1024 if found[2].isupper() else 1000) ** power), 1)
