"""The memory of what comes with a model: a draft model, and the slots for LoRA adapters."""

from collections.abc import Sequence

from ..engines.ranks import Layout
from .cases import Case
from .kv_cache import CacheCost, Request, cache_cost
from .layers import Layer
from .outlines import read_outline
from .shapes import Shape
from .weights import checkpoint_bytes, expert_share, loaded_bytes


def draft_weights(case: Case, layout: Layout) -> float:
    """On each GPU of the last stage. 0 if they are not known."""
    if case.draft is None:
        return 0
    size = loaded_bytes(read_outline(case.draft), case.workload.plain_bytes)
    if size is None and case.draft_shape:
        size = checkpoint_bytes(case.draft_shape) * 2 / (case.draft_shape.outline.stored_bytes or 2)
    return (size or 0) / (case.workload.draft_tensor or layout.tensor)


def draft_cache(case: Case, shape: Shape, layout: Layout, request: Request) -> CacheCost:
    if draft := case.draft_shape:
        return cache_cost(case, draft, case.workload.draft_tensor or layout.tensor, draft.layers, request)
    if not (case.workload.speculates and shape.attentions):
        return CacheCost()
    layer = Layer(shape.attentions[-1], has_state=False, width=0, has_experts=False)
    return cache_cost(case, shape, layout.tensor, [layer] * shape.draft_layers, request)


def uncounted_draft(case: Case) -> str | None:
    name = case.draft.name if case.draft else case.workload.draft_model
    if not name or case.draft_shape:
        return None
    missing = "KV cache of the draft model" if case.draft and case.draft.checkpoint_bytes else "draft model"
    return f"The {missing} {name} is not counted: its shape is unknown."


def adapter_bytes(case: Case, shape: Shape, layout: Layout, layers: Sequence[Layer]) -> float:
    """vLLM fills every slot at the start: two matrices of the largest rank beside each projection.

    Tensor parallelism divides only the one that does not face the hidden state.
    """
    workload, hidden = case.workload, shape.hidden
    if not workload.lora_slots:
        return 0
    (experts, expert_width), sides = expert_share(case, shape, layout), 0.0
    for layer in layers:
        if attention := layer.attention:
            heads = attention.heads / layout.tensor + max(attention.kv_heads / layout.tensor, 1)
            sides += 4 * hidden + heads * (attention.head_dim + attention.value_dim)
        if layer.has_state and shape.state:
            sides += 2 * hidden + shape.state.weights / hidden / layout.tensor
        if layer.width:
            sides += shape.mlp_matrices * (hidden + layer.width / layout.tensor)
        if layer.has_experts and shape.experts:
            sides += experts * shape.mlp_matrices * (shape.experts.hidden + expert_width)
    return workload.lora_slots * workload.lora_rank * sides * workload.plain_bytes
