"""The bytes of weights that one GPU holds in each pipeline stage."""

import functools
import math
from dataclasses import dataclass

from ..engines.ranks import Layout
from .attention import WeightCounts, weight_counts
from .cases import Case, stages
from .formats import EXPERTS, Format, named_format
from .layers import Layer
from .outlines import Outline
from .shapes import Shape

# MXFP4 kernels pad each expert: its hidden size to 256, and each GPU's part of its width to 128.
_MXFP4_HIDDEN_TILE, _MXFP4_WIDTH_TILE = 256, 128
# Logs from ROCm show 2 to 3 % more than the arithmetic.
_ROCM_FACTOR = 1.02
# A config does not say whether its tables of n-grams are stored as NVFP4, FP8 or 16 bits.
_NGRAM_BYTES = (0.5625, 1, 2)


@dataclass(frozen=True)
class _LayerBytes:
    """Under tensor parallelism `whole` is on every GPU, `split` is divided, and `kv` is divided by KV head."""

    whole: float
    split: float
    kv: float
    kv_heads: int
    each_expert_weight: float


def loaded_format(case: Case) -> Format | None:
    method = case.workload.quantization
    return case.model.stored_format or (named_format(method) if method else None)


def weights_by_stage(case: Case, shape: Shape, layout: Layout) -> list[float] | None:
    """None if neither the config nor the files tell how the weights are stored."""
    loaded = loaded_format(case)
    if loaded and loaded.weight_bytes is None and not (shape.outline.stored_format and shape.outline.checkpoint_bytes):
        return None
    plain = case.workload.plain_bytes
    layers = _layer_bytes(shape, loaded, plain)
    is_padded = bool(loaded and (loaded.experts or loaded).experts_only)
    expert_weights = _expert_weights_on_a_gpu(case, shape, layout, is_padded=is_padded)
    on_a_gpu = [
        layer.whole
        + layer.split / layout.tensor
        + layer.kv / min(layout.tensor, layer.kv_heads)
        + layer.each_expert_weight * expert_weights
        for layer in layers
    ]
    by_stage = [sum(on_a_gpu[number] for number in stage) for stage in stages(len(layers), layout, case.workload)]
    embedding = shape.vocabulary * shape.hidden * plain / layout.tensor
    by_stage[0] += embedding + shape.side_weights * plain / layout.tensor
    if not (case.engine_has("ngrams_on_the_host") and case.workload.offloads_ngrams):
        by_stage[0] += shape.ngram_weights * (1 if loaded else plain) / layout.tensor
    if (layout.pipeline > 1 or not shape.tied) and not case.is_pooling:
        by_stage[-1] += embedding
    if case.workload.speculates:
        by_stage[-1] += shape.draft_layers * on_a_gpu[-1]
    factor = _files_against_config(shape, pools=case.is_pooling)
    factor *= _ROCM_FACTOR if case.gpu and case.gpu.vendor == "amd" else 1
    return [size * factor + _rope_angles(shape) * plain for size in by_stage]


def _rope_angles(shape: Shape) -> int:
    """Every rank has its own table of them, for every position. Some kinds of attention rotate only part of a head."""
    partly_rotated = shape.attention.latent or next((each.compressed for each in shape.attentions), None)
    return shape.positions.scaled * (partly_rotated.rope_dim if partly_rotated else shape.attention.head_dim)


def weights_from_files(case: Case, layout: Layout) -> float | None:
    """For an unknown shape: the files, spread evenly. Data-parallel ranks share experts, which are nearly all."""
    size, loaded = loaded_bytes(case.model, case.workload.plain_bytes), loaded_format(case)
    # 16-bit files can be quantised as they load.
    if size and loaded and not case.model.stored_format:
        size = loaded.weight_bytes and size * loaded.weight_bytes / case.workload.plain_bytes
    return size and size / (layout.gpus if case.has_experts else layout.tensor * layout.pipeline)


def loaded_bytes(outline: Outline, plain: int) -> float | None:
    """The files' size once vLLM has cast them to its own number type."""
    if outline.stored_format or not outline.checkpoint_bytes:
        return outline.checkpoint_bytes
    return outline.checkpoint_bytes * plain / (outline.stored_bytes or 2)


def checkpoint_bytes(shape: Shape, *, with_draft: bool = True, with_head: bool = True) -> float:
    """The size that the config implies for the files, less any tables of n-grams."""
    plain, found = shape.outline.stored_bytes or 2, shape.experts
    experts = found.count * found.width * found.hidden * shape.mlp_matrices if found else 0
    layers = [
        layer.whole + layer.split + layer.kv + layer.each_expert_weight * experts
        for layer in _layer_bytes(shape, shape.outline.stored_format, plain)
    ]
    embedding = shape.vocabulary * shape.hidden * plain
    # Each draft layer is saved with an embedding and a head of its own.
    draft = shape.draft_layers * (layers[-1] + 2 * embedding) if with_draft else 0
    return sum(layers) + embedding * (2 if with_head and not shape.tied else 1) + shape.side_weights * plain + draft


def _files_against_config(shape: Shape, *, pools: bool) -> float:
    """Real sizes correct whatever the config hides.

    Quantised copies often drop the draft layers, embedders drop the head, and old configs do not say "32 bits".
    """
    outline = shape.outline
    if not outline.checkpoint_bytes:
        return 1
    ratios = (
        size / checkpoint_bytes(shape, with_draft=draft, with_head=head) / widening
        for size in {outline.checkpoint_bytes - shape.ngram_weights * each for each in _NGRAM_BYTES}
        for draft in (True, False)
        for head in ((True, False) if pools else (True,))
        for widening in ((1,) if outline.stored_bytes or outline.stored_format else (1, 2))
    )
    return min((ratio for ratio in ratios if ratio > 0), key=lambda ratio: abs(ratio - 1), default=1)


def expert_share(case: Case, shape: Shape, layout: Layout) -> tuple[int, float]:
    """A GPU's experts, and their width. With expert parallelism it has some whole; without, a slice of each."""
    if shape.experts is None:
        return 0, 0
    count = shape.experts.count + case.redundant_experts(layout)
    if layout.expert:
        return math.ceil(count / layout.expert_shards), shape.experts.width
    return count, shape.experts.width / layout.expert_shards


def _expert_weights_on_a_gpu(case: Case, shape: Shape, layout: Layout, *, is_padded: bool) -> float:
    (count, width), hidden = expert_share(case, shape, layout), shape.experts.hidden if shape.experts else 0
    if is_padded:
        hidden = math.ceil(hidden / _MXFP4_HIDDEN_TILE) * _MXFP4_HIDDEN_TILE
        width = math.ceil(width / _MXFP4_WIDTH_TILE) * _MXFP4_WIDTH_TILE
    return count * shape.mlp_matrices * hidden * width


@functools.lru_cache(maxsize=32)
def _layer_bytes(shape: Shape, quantized: Format | None, plain: int) -> tuple[_LayerBytes, ...]:
    def of_layer(number: int, layer: Layer) -> _LayerBytes:
        def size(module: str) -> float:
            found = quantized.of(number, module) if quantized else None
            return (found.weight_bytes if found else None) or plain

        attention, hidden, experts = layer.attention, shape.hidden, shape.experts
        counts = weight_counts(attention, hidden) if attention else WeightCounts()
        each = size("self_attn.kv_b_proj" if attention and attention.latent else "self_attn.q_proj")
        whole, each_expert_weight = counts.whole * each + (counts.plain + 2 * hidden) * plain, 0.0
        split = counts.split * each + counts.output * size("self_attn.o_proj")
        split += shape.mlp_matrices * hidden * layer.width * size("mlp.up_proj")
        if layer.has_state and shape.state:
            split += shape.state.weights * size(shape.state.module)
        if layer.has_experts and experts:
            whole += hidden * (experts.count + (2 * experts.hidden if experts.hidden != hidden else 0)) * plain
            split += shape.mlp_matrices * hidden * experts.shared_width * size("mlp.shared_experts.up_proj")
            each_expert_weight = size(EXPERTS)
        return _LayerBytes(whole, split, counts.kv * each, attention.kv_heads if attention else 1, each_expert_weight)

    return tuple(of_layer(number, layer) for number, layer in enumerate(shape.layers))
