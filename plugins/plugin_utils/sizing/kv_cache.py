"""The bytes of KV cache that one GPU needs for a token, and for a request."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from .attention import Attention, Compressed
from .cases import Case
from .layers import Layer
from .shapes import Shape

_DEFAULT_BLOCK = 16
_FP8_TYPES = ("fp8", "fp8_e4m3", "fp8_e5m2", "fp8_ds_mla")
# FP8 numbers in a cache come with a 32-bit scale.
_SCALE_BYTES = 4
# FlashMLA unpacks the cache of a prompt into a 16-bit buffer of this many full requests.
_UNPACKED_REQUESTS, _UNPACKING_HEADS = 5, 32
# In compressed attention a block holds this many tokens' entries, a window's tokens, or a compressor's states by ratio.
_ENTRY_BLOCK, _WINDOW_BLOCK, _STATE_BLOCKS = 256, 64, {4: 4, 128: 8}


@dataclass(frozen=True)
class Request:
    """A sliding window also holds the tokens that are `in_flight`: scheduled, but not yet worked through."""

    length: int
    in_flight: int


@dataclass(frozen=True)
class CacheCost:
    """`per_token` counts a sliding layer as a full one, as vLLM's log does. States count only in `per_request`."""

    per_token: float = 0
    per_request: float = 0

    def __add__(self, other: "CacheCost") -> "CacheCost":
        return CacheCost(self.per_token + other.per_token, self.per_request + other.per_request)


def number_bytes(case: Case) -> int | None:
    """Of one number in the cache. None for a cache type whose size is not known here."""
    named, stored = case.workload.kv_cache_dtype, case.model.stored_format
    if named == "auto":
        asks_for_fp8 = stored and stored.fp8_cache and case.engine.has("kv_dtype_from_checkpoint")
        return 1 if asks_for_fp8 else case.workload.plain_bytes
    return 1 if named in _FP8_TYPES else 2 if named in ("float16", "bfloat16") else None


def cache_cost(case: Case, shape: Shape, tensor: int, layers: Sequence[Layer], request: Request) -> CacheCost:
    size, workload = number_bytes(case), case.workload
    if size is None or case.model.is_encoder:
        return CacheCost()
    kinds = Counter(layer.attention for layer in layers if layer.attention and not layer.attention.borrows_kv)
    if any(kind.compressed for kind in kinds):
        return _compressed_cost(case, kinds, request)
    full = sum(count for kind, count in kinds.items() if not kind.window)
    sliding, states = kinds.total() - full, sum(layer.has_state for layer in layers)
    trait = "chunked_kv_groups" if shape.is_chunked else "hybrid_kv_cache"
    has_groups = case.engine.has(trait) and not workload.one_kv_group
    group = _group_size(case, full, sliding, states) if has_groups else 1
    block, state = workload.block_size or _DEFAULT_BLOCK, _state_bytes(case, shape, tensor) if states else 0
    if state and kinds:
        # A state takes one page, so vLLM lengthens attention's blocks until their pages are as large.
        each = max(_token_bytes(case, kind, tensor, size) for kind in kinds)
        block *= math.ceil(state / each / block)
        state = block * each

    per_token, per_request = 0.0, 0.0
    for kind, count in kinds.items():
        alike = sliding if kind.window else full
        padded = count * _token_bytes(case, kind, tensor, size) * _filled(alike, group) / alike
        is_windowed = kind.window and (has_groups or not full)
        tokens = _in_window(kind.window, request, block) if is_windowed else _filled(request.length, block)
        per_token, per_request = per_token + padded, per_request + padded * (tokens + kind.source_length)
    # Speculation keeps a state for each token that may yet be rejected.
    in_states = _filled(states, group) * state * (1 + workload.draft_tokens)
    return CacheCost(per_token / workload.context_parallel, per_request / workload.context_parallel + in_states)


def unpacking_bytes(case: Case, shape: Shape, tensor: int) -> int:
    """A buffer that vLLM takes as it loads the model, and logs as part of the weights."""
    latent = shape.attention.latent
    if not (latent and _is_packed(case) and case.engine_has("unpacking")):
        return 0
    has_few_heads = case.engine_has("unpacking_by_heads") and shape.attention.heads < _UNPACKING_HEADS * tensor
    if has_few_heads or not any(attention.indexer for attention in shape.attentions):
        return 0
    return _UNPACKED_REQUESTS * (case.max_model_len or 0) * (latent.kv_rank + latent.rope_dim) * 2


def _is_packed(case: Case) -> bool:
    """FlashMLA's sparse FP8 cache has scales, and RoPE's part in 16 bits. AITER's and FlashInfer's are plain FP8."""
    gpu = case.gpu
    has_flashinfer = gpu and gpu.architecture in ("sm100", "sm103") and case.engine_has("plain_sparse_cache")
    is_plain = has_flashinfer or (gpu and gpu.vendor == "amd")
    return case.workload.kv_cache_dtype == "fp8_ds_mla" or (number_bytes(case) == 1 and not is_plain)


def _token_bytes(case: Case, attention: Attention, tensor: int, size: int) -> int:
    """Every tensor-parallel rank keeps the whole of a latent, and of an indexer's keys."""
    latent, keys = attention.latent, _key_bytes(case, attention)
    if latent is None:
        return max(attention.kv_heads // tensor, 1) * (attention.head_dim + attention.value_dim) * size + keys
    if attention.indexer and _is_packed(case):
        return latent.kv_rank + latent.kv_rank // 128 * _SCALE_BYTES + 2 * latent.rope_dim + keys
    return (latent.kv_rank + latent.rope_dim) * size + keys


def _key_bytes(case: Case, attention: Attention) -> int:
    """An indexer's key is FP8 in DeepSeek's kinds of attention, and 16 bits in others, whatever the cache's type."""
    indexer = attention.indexer
    if indexer is None or (indexer.is_borrowed and case.engine_has("borrowed_indexers")):
        return 0
    return (indexer.dim + _SCALE_BYTES if attention.latent or attention.compressed else 2 * indexer.dim) // indexer.pool


def _compressed_cost(case: Case, kinds: Counter[Attention], request: Request) -> CacheCost:
    """Only the compressed entries grow with a request. The windows and the compressors' states slide.

    All take their blocks from one pool, so a block of a few states costs as much as one of 256 tokens' entries.
    """
    per_token, blocks = 0.0, float(math.ceil(request.length / _ENTRY_BLOCK))
    for kind, count in kinds.items():
        # A block has a page for as many layers as the commonest ratio has.
        blocks += count / max(kinds.values()) * _in_window(kind.window, request, _WINDOW_BLOCK) / _WINDOW_BLOCK
        if (compressed := kind.compressed) and (states := _STATE_BLOCKS.get(compressed.ratio)):
            per_token += count * _entry_bytes(case, kind, compressed) / compressed.ratio
            blocks += _in_window(compressed.overlap * compressed.ratio, request, states) / states
    size = per_token / case.workload.context_parallel
    return CacheCost(size, size * _ENTRY_BLOCK * blocks)


def _entry_bytes(case: Case, attention: Attention, compressed: Compressed) -> int:
    key = _key_bytes(case, attention)
    if case.workload.kv_cache_dtype in ("float16", "bfloat16"):
        return 2 * attention.head_dim + key
    # RoPE's part stays in 16 bits. The rest has a byte of scale for every 64 numbers, and one of padding.
    in_fp8 = attention.head_dim - compressed.rope_dim
    return in_fp8 + in_fp8 // 64 + 1 + 2 * compressed.rope_dim + key


def _state_bytes(case: Case, shape: Shape, tensor: int) -> float:
    state, plain, named = shape.state, case.workload.plain_bytes, case.workload.state_dtype
    if state is None:
        return 0
    is_32_bit = state.is_32_bit if named == "auto" else named == "float32"
    return (state.convolution * plain + state.recurrent * (4 if is_32_bit else plain)) / tensor


def _in_window(window: int, request: Request, block: int) -> int:
    """A window need not start where a block does, so it takes one more."""
    return _filled(min(window - 1 + request.in_flight, request.length), block) + block


def _filled(count: int, unit: int) -> int:
    return math.ceil(count / unit) * unit


def _group_size(case: Case, *counts: int) -> int:
    """vLLM puts the layers into groups of one size, and fills the last group of each kind."""
    fewer, more = min(filter(None, counts), default=1), max(*counts, 1)
    ratio = next((ratio for ratio in (1.5, 1.25) if case.engine.has(f"kv_groups_pad_to_larger_{ratio}")), 1)
    return more if more < fewer * ratio else fewer
