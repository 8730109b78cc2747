"""The bytes of weights that one GPU holds in each pipeline stage."""

import functools
import math
from dataclasses import dataclass

from ..engines.ranks import Layout
from .cases import Case, stages
from .formats import Format, named_format
from .shapes import Layer, Shape

# MXFP4 kernels pad each expert: its hidden size to 256, and each GPU's part of its width to 128.
_MXFP4_HIDDEN_TILE, _MXFP4_WIDTH_TILE = 256, 128
# Logs from ROCm show 2 to 3 % more than the arithmetic.
_ROCM_FACTOR = 1.02


@dataclass(frozen=True)
class _LayerBytes:
    """Under tensor parallelism `whole` is on every GPU, `split` is divided, and `kv` is divided by KV head."""

    whole: float
    split: float
    kv: float
    each_expert_weight: float


def loaded_format(case: Case, shape: Shape) -> Format | None:
    method = case.workload.quantization
    return shape.stored_format or (named_format(method) if method else None)


def weights_by_stage(case: Case, shape: Shape, layout: Layout) -> list[float] | None:
    """None if neither the config nor the files tell how the weights are stored."""
    loaded = loaded_format(case, shape)
    if loaded and loaded.weight_bytes is None and not (shape.stored_format and shape.checkpoint_bytes):
        return None
    plain = case.workload.plain_bytes
    layers = _layer_bytes(shape, loaded, plain)
    expert_weights = _expert_weights_on_a_gpu(case, shape, layout, is_padded=bool(loaded and loaded.experts_only))
    on_a_gpu = [
        layer.whole
        + layer.split / layout.tensor
        + layer.kv / min(layout.tensor, shape.kv_heads)
        + layer.each_expert_weight * expert_weights
        for layer in layers
    ]
    by_stage = [sum(on_a_gpu[number] for number in stage) for stage in stages(len(layers), layout, case.workload)]
    embedding = shape.vocabulary * shape.hidden * plain / layout.tensor
    by_stage[0] += embedding + shape.tower_weights * plain / layout.tensor
    if layout.pipeline > 1 or not shape.tied:
        by_stage[-1] += embedding
    if case.workload.speculates:
        by_stage[-1] += shape.draft_layers * on_a_gpu[-1]
    factor = _files_against_config(shape) * (_ROCM_FACTOR if case.gpu and case.gpu.vendor == "amd" else 1)
    # Every rank makes its own table of RoPE's angles, for every position.
    angles = shape.rope_longest * (shape.latent.rope_dim if shape.latent else shape.head_dim) * plain
    return [size * factor + angles for size in by_stage]


def checkpoint_bytes(shape: Shape, *, with_draft: bool = True) -> float:
    """The size that the config implies for the files."""
    experts = shape.experts.count * shape.experts.width * shape.hidden * shape.mlp_matrices if shape.experts else 0
    layers = [
        layer.whole + layer.split + layer.kv + layer.each_expert_weight * experts
        for layer in _layer_bytes(shape, shape.stored_format, shape.stored_bytes)
    ]
    embedding = shape.vocabulary * shape.hidden * shape.stored_bytes
    # Each draft layer is saved with an embedding and a head of its own.
    draft = shape.draft_layers * (layers[-1] + 2 * embedding) if with_draft else 0
    return sum(layers) + embedding * (1 if shape.tied else 2) + shape.tower_weights * shape.stored_bytes + draft


def _files_against_config(shape: Shape) -> float:
    """Real sizes correct whatever the config hides. Quantised copies often drop the draft layers."""
    if not shape.checkpoint_bytes:
        return 1
    ratios = (shape.checkpoint_bytes / checkpoint_bytes(shape, with_draft=draft) for draft in (True, False))
    return min(ratios, key=lambda ratio: abs(ratio - 1))


def _expert_weights_on_a_gpu(case: Case, shape: Shape, layout: Layout, *, is_padded: bool) -> float:
    """With expert parallelism a GPU has some experts whole; without, a slice of each."""
    if shape.experts is None:
        return 0
    count, hidden = shape.experts.count + case.redundant_experts(layout), shape.hidden
    width = shape.experts.width / (1 if layout.expert else layout.expert_shards)
    if layout.expert:
        count = math.ceil(count / layout.expert_shards)
    if is_padded:
        hidden = math.ceil(hidden / _MXFP4_HIDDEN_TILE) * _MXFP4_HIDDEN_TILE
        width = math.ceil(width / _MXFP4_WIDTH_TILE) * _MXFP4_WIDTH_TILE
    return count * shape.mlp_matrices * hidden * width


@functools.lru_cache(maxsize=32)
def _layer_bytes(shape: Shape, quantized: Format | None, plain: int) -> tuple[_LayerBytes, ...]:
    def of_layer(number: int, layer: Layer) -> _LayerBytes:
        def size(module: str) -> float:
            is_covered = quantized and quantized.covers(f"layers.{number}.{module}")
            return (quantized.weight_bytes if quantized and is_covered else None) or plain

        whole, split, kv = (count * size("self_attn.o_proj") for count in _mixer_weights(shape, layer))
        matrices, each_expert_weight = shape.mlp_matrices * shape.hidden, 0.0
        if layer.mlp == "dense":
            split += matrices * shape.width * size("mlp.up_proj")
        elif layer.mlp and shape.experts:
            whole += shape.hidden * shape.experts.count * plain
            split += matrices * shape.experts.shared_width * size("mlp.shared_experts.up_proj")
            each_expert_weight = size("mlp.experts.0.up_proj")
        return _LayerBytes(whole + 2 * shape.hidden * plain, split, kv, each_expert_weight)

    return tuple(of_layer(number, layer) for number, layer in enumerate(shape.layers))


def _mixer_weights(shape: Shape, layer: Layer) -> tuple[int, int, int]:
    """Counts of weights: whole, split and KV."""
    hidden, heads, latent = shape.hidden, shape.heads, shape.latent
    if layer.mixer in (None, "state"):
        return 0, shape.state_weights if layer.mixer else 0, 0
    if latent is None:
        query_and_output = (3 if shape.gated_attention else 2) * hidden * heads * shape.head_dim
        return 0, query_and_output, 2 * hidden * shape.kv_heads * shape.head_dim
    down = hidden * (latent.query_rank + latent.kv_rank + latent.rope_dim)
    indexer = latent.index_dim * (latent.query_rank * latent.index_heads + hidden)
    query = (latent.query_rank or hidden) * (latent.plain_dim + latent.rope_dim)
    up = latent.kv_rank * (latent.plain_dim + latent.value_dim)
    return down + indexer, heads * (query + up + latent.value_dim * hidden), 0
