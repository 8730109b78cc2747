"""The question that is put to the sizing: this model, used so, by this engine, on these GPUs."""

import functools
from dataclasses import dataclass

from ..base.parsers import version_numbers
from ..base.tables import table
from ..engines.ranks import Layout
from ..engines.vllm.capabilities import Capabilities
from ..engines.vllm.workload import Workload
from ..hardware.gpus import GpuKind
from .configs import ModelConfig, UnknownShape
from .outlines import Outline
from .shapes import Shape, read_shape


@dataclass(frozen=True)
class Case:
    """With no `shape`, `unknown` says why, and `outline` is what is known all the same.

    An `executor` of None is whichever the layout needs. `pools` is for an embedder whose config does not show it.
    """

    shape: Shape | None
    workload: Workload
    engine: Capabilities
    gpu: GpuKind | None
    nodes: int
    gpus_per_node: int
    unknown: str | None = None
    executor: str | None = None
    has_rails: bool = True
    overrule_memory: bool = False
    outline: Outline | None = None
    draft: ModelConfig | None = None
    pools: bool = False

    @property
    def model(self) -> Outline:
        return self.shape.outline if self.shape else self.outline or Outline()

    @property
    def has_experts(self) -> bool:
        return self.shape.experts is not None if self.shape else self.model.has_experts

    @property
    def is_pooling(self) -> bool:
        return self.pools or self.workload.pools or self.model.pools

    @property
    def is_light(self) -> bool:
        """It writes no text, or only a transcript, so it needs little beside its weights and is best left whole."""
        return self.is_pooling or bool(self.shape and self.shape.attention.source_length)

    @property
    def max_model_len(self) -> int | None:
        if self.workload.max_model_len is not None or self.shape is None:
            return self.workload.max_model_len or None
        positions = self.shape.positions
        if positions.short and self.engine_has("short_longrope"):
            return positions.short
        usable = positions.usable(with_yarn=not self.engine.has("yarn_already_scaled"))
        # An encoder's length comes from its tokenizer or its pooling settings, which do not scale it.
        return (positions.stated if self.model.is_encoder else usable) or None

    @functools.cached_property
    def draft_shape(self) -> Shape | None:
        try:
            return read_shape(self.draft) if self.draft else None
        except UnknownShape:
            return None

    @property
    def gpus(self) -> int:
        return self.nodes * self.gpus_per_node

    @property
    def batched_tokens(self) -> int:
        """vLLM's default grows with the GPU. A pooling model's can exceed the smallest, so it is given more."""
        if self.workload.batched_tokens:
            return self.workload.batched_tokens
        gib = self.gpu.memory_gib if self.gpu else None
        if self.gpu and gib and (gib < 70 or self.gpu.architecture == "sm80") and not self.is_light:
            return 2048
        return 16384 if gib and gib >= 160 and self.engine.has("large_gpu_batch") else 8192

    def tokens_in_flight(self, layout: Layout) -> int:
        """Each stage works on a batch, and an asynchronous scheduler prepares one more unless the model pools."""
        ahead = int(self.workload.async_scheduling and not self.is_pooling)
        batches = layout.pipeline + ahead if self.engine_has("batches_in_flight") else 1
        return batches * self.batched_tokens

    def engine_has(self, change: str) -> bool:
        """Whether the engine is as new as one of the changes that model_types.yml dates."""
        return self.engine.planned_for >= version_numbers(table("model_types")["since"][change])

    def redundant_experts(self, layout: Layout) -> int:
        if not (self.workload.eplb and self.shape and self.shape.experts):
            return 0
        if self.workload.redundant_experts is None and self.engine.has("eplb_picks_redundant"):
            return -self.shape.experts.count % layout.expert_shards
        return self.workload.redundant_experts or 0


@dataclass(frozen=True)
class Finding:
    """With no `fix` of its own, the fix is another layout."""

    rule: str
    what: str
    refuses: bool = True
    fix: str | None = None

    def __str__(self) -> str:
        return f"{self.what} (rule: {self.rule})"


def stages(layers: int, layout: Layout, workload: Workload) -> list[range]:
    """The layers of each pipeline stage. vLLM gives leftovers out from the second-last stage backwards."""
    each, leftover = divmod(layers, layout.pipeline)
    sizes = [each + (0 < layout.pipeline - 1 - stage <= leftover) for stage in range(layout.pipeline)]
    if workload.partition and (len(workload.partition), sum(workload.partition)) == (layout.pipeline, layers):
        sizes = list(workload.partition)
    return [range(sum(sizes[:stage]), sum(sizes[: stage + 1])) for stage in range(layout.pipeline)]
