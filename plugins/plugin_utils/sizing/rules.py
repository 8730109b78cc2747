"""What vLLM demands of a layout. Each rule yields what it finds wrong."""

from collections.abc import Iterator

from ..engines.ranks import Layout, misfit
from ..engines.vllm.capabilities import lifetimes
from .cases import Case, Finding
from .format_support import format_findings
from .formats import EXPERTS, Format
from .shapes import Shape

IDLE_BACKEND = "all-to-all"

_AITER_MLA_HEADS = (16, 128)
_EVEN_BACKENDS = ("mori", "deepep", "pplx")
# Their attention has no code that copies a KV head to several GPUs.
_NEVER_COPY_KV_HEADS = ("GptOssForCausalLM",)


def findings(case: Case, layout: Layout) -> list[Finding]:
    found = [finding for rule in (_gpus, _engine, _expert_flags, _context_parallel) for finding in rule(case, layout)]
    if case.shape:
        rules = (_heads, _aiter, _dense_shards, _expert_shards, _shared_shards, _pipeline, _experts, _model)
        found += [finding for rule in rules for finding in rule(case, case.shape, layout)]
    return [*found, *format_findings(case)]


def needs_ray(case: Case, layout: Layout) -> bool:
    return case.nodes > 1 and layout.data == 1 and not case.engine.spans_nodes


def _gpus(case: Case, layout: Layout) -> Iterator[Finding]:
    if fault := misfit(layout, case.nodes, case.gpus_per_node):
        yield Finding("GPU count" if layout.gpus != case.gpus else "data-parallel ranks", fault)


def _engine(case: Case, layout: Layout) -> Iterator[Finding]:
    engine = case.engine
    if layout.data > 1 and case.executor == "ray":
        yield Finding("executor", "data parallelism does not run on Ray")
    elif layout.data > 1 and not engine.serves_data_ranks:
        yield Finding("executor", f"{engine} cannot serve data-parallel ranks")
    elif layout.data > 1 and layout.tensor * layout.pipeline > case.gpus_per_node and not engine.spans_nodes:
        yield Finding("executor", f"{engine} cannot spread a data-parallel rank over nodes: it has no --nnodes")
    elif needs_ray(case, layout) and case.executor == "native":
        what = f"{engine} cannot span nodes by itself: it has no --nnodes"
        yield Finding("executor", what, fix="Leave `executor` out, and Ray is used.")


def _expert_flags(case: Case, layout: Layout) -> Iterator[Finding]:
    workload = case.workload
    if workload.all2all and not (layout.data > 1 and layout.expert):
        what = f"vLLM would ignore all2all: {workload.all2all}, which needs data above 1 and expert: true"
        yield Finding(IDLE_BACKEND, what, refuses=False)
    if workload.eplb and not (layout.expert and layout.expert_shards > 1):
        yield Finding("EPLB", "balancing experts needs expert: true, and tensor or data above 1")
    elif layout.expert and layout.expert_shards == 1:
        yield Finding("expert parallelism", "vLLM would ignore expert: true, which needs tensor or data above 1")
    if workload.redundant_experts and not workload.eplb:
        yield Finding("EPLB", "redundant experts need EPLB", fix="Add enable-eplb: true to `args`, or leave them out.")


def _context_parallel(case: Case, layout: Layout) -> Iterator[Finding]:
    size, shape = case.workload.context_parallel, case.shape
    if layout.tensor % size:
        yield Finding("DCP", f"decode context parallelism {size} does not divide tensor {layout.tensor}")
    elif size > 1 and shape and not shape.attention.latent and size * shape.attention.kv_heads > layout.tensor:
        heads = shape.attention.kv_heads
        yield Finding("DCP", f"decode context parallelism {size} over {heads} KV heads needs tensor {size * heads}")


def _heads(__: Case, shape: Shape, layout: Layout) -> Iterator[Finding]:
    tensor, kv_heads = layout.tensor, shape.attention.kv_heads
    if shape.attention.heads % tensor:
        yield Finding("attention heads", f"tensor {tensor} does not divide the {shape.attention.heads} attention heads")
    elif shape.attention.latent is None and kv_heads % tensor and tensor % kv_heads:
        yield Finding("KV heads", f"tensor {tensor} neither divides the {kv_heads} KV heads nor is a multiple of them")
    elif tensor > kv_heads and shape.architecture in _NEVER_COPY_KV_HEADS:
        yield Finding("KV heads", f"tensor {tensor} exceeds the {kv_heads} KV heads, which this model cannot copy")
    elif shape.state and shape.state.heads % tensor:
        what = f"tensor {tensor} does not divide the {shape.state.heads} heads of the layers that keep a state"
        yield Finding("attention heads", what)


def _aiter(case: Case, shape: Shape, layout: Layout) -> Iterator[Finding]:
    engine, is_on = case.engine, case.workload.aiter_mla
    could_be_on = not case.gpu.lacks("aiter") if case.gpu else is_on
    if not (shape.attention.latent and could_be_on) or shape.attention.heads % layout.tensor:
        return
    heads = shape.attention.heads // layout.tensor
    if engine.has("aiter_mla_fixed_heads") and heads not in _AITER_MLA_HEADS:
        what = f"tensor {layout.tensor} gives each GPU {heads} heads, and AITER's MLA in {engine} takes 16 or 128"
        yield Finding("AITER MLA", what if is_on else f"{what}, so AITER must stay off", is_on and not engine.is_guess)
    if is_on and engine.has("aiter_mla_block_size_1") and case.workload.block_size != 1:
        what = f"AITER's MLA in {engine} needs a block size of 1"
        yield Finding("AITER MLA", what, not engine.is_guess, "Add block-size: 1 to `args`.")


def _format_of(case: Case, layer: int, module: str) -> Format | None:
    return case.model.stored_format.of(layer, module) if case.model.stored_format else None


def _dense_shards(case: Case, shape: Shape, layout: Layout) -> Iterator[Finding]:
    dense, tensor = next((number for number, layer in enumerate(shape.layers) if layer.width), None), layout.tensor
    if dense is None or tensor == 1 or shape.attention.heads % tensor:
        return
    width = shape.layers[dense].width
    gives = f"tensor {tensor} gives each GPU an MLP width of {width / tensor:g}"
    if width % tensor:
        yield Finding("MLP width", gives)
    elif stored := _format_of(case, dense, "mlp.up_proj"):
        if stored.block and width % (tensor * stored.block):
            yield Finding("FP8 blocks", f"{gives}, which FP8 blocks of {stored.block} do not divide")
        if stored.group and width % (tensor * stored.group):
            what = f"{gives}, which {stored.name} groups of {stored.group} do not divide, as most kernels require"
            yield Finding("weight groups", what, refuses=False)


def _last_sparse(shape: Shape) -> int:
    return max((number for number, layer in enumerate(shape.layers) if layer.has_experts), default=0)


def _expert_shards(case: Case, shape: Shape, layout: Layout) -> Iterator[Finding]:
    stored = _format_of(case, _last_sparse(shape), EXPERTS)
    block, shards = stored and stored.block, layout.expert_shards
    if not (block and shape.experts) or layout.expert or shards == 1 or shape.experts.width % (shards * block) == 0:
        return
    split = f"tensor {layout.tensor}" if layout.data == 1 else f"tensor {layout.tensor} times data {layout.data}"
    width = shape.experts.width / shards
    what = f"{split} gives each GPU an expert width of {width:g}, which FP8 blocks of {block} do not divide"
    if case.engine.has("fp8_experts_reblocked"):
        yield Finding("FP8 blocks", f"{what}; {case.engine} then falls back to slower kernels", refuses=False)
    else:
        yield Finding("FP8 blocks", what, not case.engine.is_guess)


def _shared_shards(case: Case, shape: Shape, layout: Layout) -> Iterator[Finding]:
    """Shared experts are split as a dense MLP is, unless ranks of data and expert parallelism each keep them whole."""
    stored, tensor = _format_of(case, _last_sparse(shape), "mlp.shared_experts.up_proj"), layout.tensor
    if not (stored and stored.block and shape.experts) or tensor == 1 or (layout.expert and layout.data > 1):
        return
    width = shape.experts.shared_width
    if width % (tensor * stored.block):
        gives = f"tensor {tensor} gives each GPU a shared expert's width of {width / tensor:g}"
        yield Finding("FP8 blocks", f"{gives}, which FP8 blocks of {stored.block} do not divide")


def _pipeline(case: Case, shape: Shape, layout: Layout) -> Iterator[Finding]:
    count, partition, engine = len(shape.layers), case.workload.partition, case.engine
    if layout.pipeline > count:
        yield Finding("pipeline split", f"pipeline {layout.pipeline} has more stages than the {count} layers")
    if partition and sum(partition) != count:
        what = f"VLLM_PP_LAYER_PARTITION has {sum(partition)} layers, but the model has {count}"
        yield Finding("pipeline split", what, fix="Correct it, or leave it out.")
    elif partition and len(partition) != layout.pipeline:
        yield Finding("pipeline split", f"VLLM_PP_LAYER_PARTITION has {len(partition)} stages, not {layout.pipeline}")
    if layout.pipeline > 1 and shape.architecture in engine.listed("without_pipeline"):
        what = f"{engine} cannot run {shape.architecture} as a pipeline"
        yield Finding("pipeline support", what, not (engine.is_guess or engine.profile))


def _experts(case: Case, shape: Shape, layout: Layout) -> Iterator[Finding]:
    # vLLM makes a dense model's ranks independent, and their nodes then wait for each other at one address for ever.
    if shape.experts is None and layout.data > 1 and layout.tensor * layout.pipeline > case.gpus_per_node:
        what = "a data-parallel rank can span nodes only in a mixture of experts, so use `replicas` for this model"
        yield Finding("data-parallel ranks", what)
    if not layout.expert:
        return
    if shape.experts is None:
        yield Finding("expert parallelism", "expert: true needs a mixture of experts, and this model is dense")
        return
    shards, backend = layout.expert_shards, case.workload.all2all or ""
    count = shape.experts.count + case.redundant_experts(layout)
    if shards > count:
        yield Finding("expert parallelism", f"{count} experts are too few for {shards} GPUs")
    elif count % shards and case.workload.eplb:
        enough = -shape.experts.count % shards
        fix = f"Set {case.engine.redundant_experts_flag}: {enough} in `args`."
        yield Finding("EPLB", f"{count} experts, with the redundant ones, do not divide among {shards} GPUs", fix=fix)
    elif count % shards and backend.startswith(_EVEN_BACKENDS):
        yield Finding("expert parallelism", f"{backend} needs the {count} experts to divide among the {shards} GPUs")


def _model(case: Case, shape: Shape, __: Layout) -> Iterator[Finding]:
    """What no layout can mend."""
    engine, asked, positions = case.engine, case.workload.max_model_len, shape.positions
    with_yarn = engine.is_guess or not engine.has("yarn_already_scaled")
    longest = max(positions.stated, positions.usable(with_yarn=with_yarn))
    if asked and positions.stated and asked > longest and not case.workload.allow_longer:
        fix = f"Use {longest} or less, or raise max_position_embeddings through hf-overrides."
        yield Finding("context length", f"max-model-len {asked} exceeds the model's {longest} positions", fix=fix)
    lifetime = lifetimes("architectures").get(shape.architecture or "")
    if lifetime and shape.architecture not in engine.listed("architectures") and not engine.profile:
        has_it = f"from {lifetime[0]}" + (f" to before {lifetime[1]}" if lifetime[1] else "")
        what = f"{engine} as released has no {shape.architecture}, though a vendor's build may"
        yield Finding("architecture", what, refuses=False, fix=f"Releases have it {has_it}.")
