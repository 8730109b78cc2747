"""The memory that vLLM itself takes on a GPU: activations, graphs and the runtime."""

from dataclasses import dataclass

from ..engines.ranks import Layout
from ..hardware.gpus import GIB
from . import mori_heap
from .cases import Case
from .shapes import Shape
from .weights import checkpoint_bytes

_LARGE_MOE_BYTES = 40 * GIB
_USUAL_BATCH = 8192
# An encoder-decoder's sampler holds a few 32-bit copies of the logits of a full batch of requests.
_LOGIT_BYTES = 3 * 4 * 1024


@dataclass(frozen=True)
class Overhead:
    """Weights that leave less than `least` are refused, and so is a request that does not fit beside `floor`."""

    floor: float
    least: float
    usual: float
    margin: float


def overhead_of(case: Case, layout: Layout) -> Overhead:
    shape = case.shape
    size = checkpoint_bytes(shape) if shape else case.model.checkpoint_bytes or 0
    is_large_moe = case.has_experts and size > _LARGE_MOE_BYTES
    if case.is_light and not is_large_moe:
        activations = _activations(case, shape) if shape else GIB
        return Overhead(floor=GIB / 4, least=GIB / 4, usual=min(GIB + activations, 4 * GIB), margin=GIB / 4)
    least, usual = (6, 7) if is_large_moe else (1, 4)
    # MoRI's default heap stands for the buffers in which data-parallel ranks exchange a batch.
    exchanges = case.has_experts and layout.data > 1
    buffers = mori_heap.DEFAULT_GIB * min(case.batched_tokens / _USUAL_BATCH, 1) if exchanges else 0
    # MoRI's own heap lies outside gpu-memory-utilization, so it counts only where the budget is the whole GPU.
    heap = (mori_heap.heap_gib(case, layout) or 0) if case.workload.kv_cache_bytes else 0
    return Overhead(floor=GIB, least=(least + heap) * GIB, usual=(usual + max(buffers, heap)) * GIB, margin=2 * GIB)


def _activations(case: Case, shape: Shape) -> float:
    """One layer's, for a full batch. An encoder cannot take a request in parts."""
    tokens = max(case.batched_tokens, (case.max_model_len or 0) if case.model.is_encoder else 0)
    widest = max(layer.width for layer in shape.layers)
    logits = 0 if case.is_pooling else shape.vocabulary * _LOGIT_BYTES
    # Side weights beyond a table of positions are a tower, whose images take memory too.
    towers = GIB if case.is_pooling and shape.side_weights > shape.hidden * shape.positions.stated else 0
    return tokens * (6 * shape.hidden + 3 * widest) * case.workload.plain_bytes + logits + towers
