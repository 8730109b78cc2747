"""Judging a layout, and finding those that work, best first."""

import dataclasses
import math
from collections.abc import Iterator
from dataclasses import dataclass

from ..engines.ranks import Layout, automatic_layout, misfit
from ..hardware.gpus import GIB
from . import memory, rules
from .cases import Case, Finding
from .memory import Estimate
from .mori_heap import heap_findings

GOALS = ("latency", "throughput")
_MOST_NODES = 64
_LARGEST_TENSOR = 256
# For throughput, a copy of the model is spread until its KV cache is at least this fraction of its weights.
_ROOMY = 0.5


@dataclass(frozen=True)
class Verdict:
    layout: Layout
    findings: list[Finding]
    estimate: Estimate | None

    @property
    def refusals(self) -> list[Finding]:
        return [finding for finding in self.findings if finding.refuses]

    @property
    def warnings(self) -> list[Finding]:
        return [finding for finding in self.findings if not finding.refuses]

    @property
    def is_tight(self) -> bool:
        return any(finding.rule == memory.RULE for finding in self.findings)

    @property
    def lacks_a_request(self) -> bool:
        return bool(self.estimate and self.estimate.lacks_a_request)

    @property
    def serves_well(self) -> bool:
        """It works, with memory to spare and a useful KV cache. False if the weights or the memory are unknown."""
        return self.layout_works and not self.is_tight and bool(self.estimate and self.estimate.has_useful_cache)

    @property
    def layout_works(self) -> bool:
        """A finding with a fix of its own would be there under any layout."""
        return all(finding.fix for finding in self.refusals)


def judge(case: Case, layout: Layout) -> Verdict:
    found = rules.findings(case, layout)
    has_empty_stage = case.shape and layout.pipeline > len(case.shape.layers)
    estimate = None if has_empty_stage else memory.estimate(case, layout)
    if estimate is None:
        return Verdict(layout, found, None)
    return Verdict(layout, [*found, *memory.memory_findings(case, estimate), *heap_findings(case, layout)], estimate)


def working(case: Case, goal: str) -> list[Verdict]:
    return [verdict for verdict in _ranked(case, goal) if verdict.layout_works]


def choose(case: Case, goal: str) -> Verdict:
    """The best layout. If none works, the nearest miss, so that its numbers can be shown."""
    verdicts = _ranked(case, goal)
    if found := [verdict for verdict in verdicts if verdict.layout_works]:
        return found[0]

    def distance(verdict: Verdict) -> tuple[int, float]:
        broken = sum(finding.rule != memory.RULE for finding in verdict.refusals)
        return broken, -((verdict.estimate and verdict.estimate.kv_memory) or 0)

    return min(verdicts, key=distance)


def fewest_nodes(case: Case, goal: str) -> tuple[int, Layout] | None:
    """The smallest larger cluster of such nodes on which the model fits with the usual overhead."""
    if not _is_sized(case):
        return None
    for nodes in range(case.nodes + 1, _MOST_NODES + 1):
        verdict = choose(dataclasses.replace(case, nodes=nodes), goal)
        if verdict.layout_works and not verdict.lacks_a_request:
            return nodes, verdict.layout
    return None


def _is_sized(case: Case) -> bool:
    return bool(case.shape or case.model.checkpoint_bytes)


def _ranked(case: Case, goal: str) -> list[Verdict]:
    verdicts = [judge(case, layout) for layout in dict.fromkeys(_candidates(case))]
    if _is_sized(case) or case.is_light:
        verdicts.sort(key=lambda verdict: _rank(case, verdict, goal))
    # Whoever names an all-to-all backend wants a layout that uses it.
    return sorted(verdicts, key=lambda verdict: any(found.rule == rules.IDLE_BACKEND for found in verdict.findings))


def _candidates(case: Case) -> Iterator[Layout]:
    """Tensor parallelism, with either a pipeline or data parallelism over the GPUs that are left."""
    yield automatic_layout(case.nodes, case.gpus_per_node)
    if case.shape is None:
        yield from _unshaped_candidates(case)
        return
    for tensor in range(1, min(case.gpus, _LARGEST_TENSOR) + 1):
        rest, leftover = divmod(case.gpus, tensor)
        if leftover:
            continue
        for expert in (False, True) if case.shape.experts else (False,):
            both = Layout(tensor, pipeline=rest, expert=expert), Layout(tensor, data=rest, expert=expert)
            yield from (layout for layout in both if not misfit(layout, case.nodes, case.gpus_per_node))


def _unshaped_candidates(case: Case) -> Iterator[Layout]:
    """With the heads unknown, a power of two is the likeliest to divide them."""
    wants_experts = case.workload.all2all is not None or case.workload.eplb
    # The files do not tell how much of a mixture of experts each data-parallel rank would copy.
    if wants_experts or not (_is_sized(case) and case.has_experts):
        yield Layout(data=case.gpus, expert=wants_experts)
    if _is_sized(case) and not case.has_experts:
        sizes = (2**power for power in range(case.gpus_per_node.bit_length()))
        yield from (Layout(size, data=case.gpus // size) for size in sizes if case.gpus_per_node % size == 0)


def _rank(case: Case, verdict: Verdict, goal: str) -> tuple[float, ...]:
    layout, found = verdict.layout, verdict.estimate
    kv_memory, weights = (found.kv_memory, found.weights or 0) if found else (None, 0)
    has_experts = case.has_experts
    # Data-parallel ranks of a mixture of experts exchange tokens in every layer; those of a dense model never do.
    talks_across = has_experts and layout.data > 1 and case.nodes > 1
    safety = (
        verdict.is_tight,
        verdict.lacks_a_request,
        -round((kv_memory or 0) / GIB, 1) if verdict.is_tight else 0,
        len(verdict.warnings),
        case.gpus_per_node % layout.tensor != 0,
        talks_across and not case.has_rails,
        # With memory unknown, a whole model for each data-parallel rank may not fit.
        kv_memory is None and layout.data > 1 and case.nodes > 1 and not case.is_light,
    )
    unneeded = has_experts and layout.expert != (layout.data > 1)
    if case.is_light and (verdict.serves_well or kv_memory is None):
        return (*safety, -math.inf, layout.pipeline, layout.tensor, unneeded)
    if goal == "latency" or kv_memory is None:
        tensor = layout.tensor if layout.tensor > case.gpus_per_node else -layout.tensor
        return (*safety, tensor, talks_across, layout.pipeline, unneeded)
    if kv_memory >= _ROOMY * weights:
        return (*safety, 0, layout.pipeline, layout.tensor, unneeded)
    tokens = layout.data * ((found and found.kv_tokens) or kv_memory)
    return (*safety, 1, layout.pipeline > case.nodes, -round(tokens, -4), layout.pipeline, unneeded)


def reasons(case: Case, verdict: Verdict, goal: str) -> list[str]:
    """Why this layout was chosen, in two lines: what its tensor size is for, and what the other GPUs do."""
    return [_tensor_reason(case, verdict, goal), _other_gpus_reason(case, verdict)]


def _tensor_reason(case: Case, verdict: Verdict, goal: str) -> str:
    layout, found = verdict.layout, verdict.estimate
    if case.is_light and layout.tensor * layout.pipeline == 1 < case.gpus:
        reason = "One GPU holds the model, and a model of this kind gains nothing from being split."
    elif not _is_sized(case) and layout.data == 1:
        reason = "With the model's shape unknown, each node's GPUs work as one, where the links are fastest."
    elif not _is_sized(case):
        reason = "With the model's shape unknown, the expert settings decide."
    elif case.gpus == 1:
        reason = "A replica has one GPU, so nothing is split."
    elif verdict.is_tight:
        reason = f"Memory is short in every layout, and tensor {layout.tensor} is the likeliest to start."
        reason += " A lower max-model-len may allow a faster one." if layout.tensor < case.gpus_per_node else ""
    elif layout.tensor > case.gpus_per_node:
        reason = f"Tensor {layout.tensor} crosses nodes, since no layout that keeps it within one works as well."
    elif case.is_light and verdict.serves_well:
        reason = f"Tensor {layout.tensor} is the least with which the model serves well."
    elif goal == "latency" or not found or found.kv_memory is None:
        reason = f"For latency, tensor {layout.tensor} is the most of a node's GPUs that can work well on one token."
    elif found.kv_memory >= _ROOMY * (found.weights or 0):
        room = f"{found.kv_memory / GIB:.0f} GiB"
        reason = f"For throughput, tensor {layout.tensor} is the least that leaves each GPU ample KV cache: {room}."
    else:
        reason = f"For throughput with little memory to spare, tensor {layout.tensor} leaves the most KV cache."
    return reason


def _other_gpus_reason(case: Case, verdict: Verdict) -> str:
    layout, found = verdict.layout, verdict.estimate
    if case.gpus == 1:
        return f"More GPUs would allow {'' if case.is_light else 'a faster layout, or '}more copies."
    if layout.pipeline > 1:
        reason = f"A pipeline of {layout.pipeline} stages splits the layers, and sends little between stages."
        fits_one_node = found and found.weights and found.budget and found.weights * case.nodes < found.budget / 2
        if case.nodes > 1 and fits_one_node:
            reason += " One node would hold the model too: consider a replica on each."
        elif case.nodes > 1 and not _is_sized(case):
            reason += " Once the model's config is known, fewer nodes may do."
        return reason
    if layout.data > 1 and layout.expert:
        return f"{layout.data} data-parallel ranks each have their own KV cache, and share one set of experts."
    if layout.data > 1:
        return f"{layout.data} data-parallel ranks each serve their own requests."
    if layout.expert:
        return "Each GPU keeps whole experts, since slices of them would not suit the weights or the settings."
    return "That takes all of a replica's GPUs, so it has no pipeline and no data-parallel ranks."
