"""Whether a model runs on some GPUs, and how: the one answer behind `rackrail fit` and the plan."""

import bisect
import dataclasses
from dataclasses import dataclass

from ..base.argv import Flags
from ..base.problems import Problem
from ..contracts.plan import Sizing
from ..engines.ranks import Layout
from ..engines.vllm.flags import quantization
from . import layouts, memory
from .cases import Case
from .configs import ModelConfig, UnknownShape, with_overrides
from .layouts import Verdict
from .outlines import Outline, read_outline
from .shapes import Shape, read_shape

_ALTERNATIVES = 4
_LENGTH_STEP = 1024


@dataclass(frozen=True)
class Fit:
    """`reasons` is empty for a layout that the user gave. `more_nodes` is looked for if there are no alternatives."""

    case: Case
    verdict: Verdict
    reasons: list[str]
    alternatives: list[Layout]
    more_nodes: tuple[int, Layout] | None

    @property
    def fits(self) -> bool | None:
        """False is what a plan refuses, and true means room for a full request. With None a plan goes on, and warns."""
        if self.verdict.refusals:
            return False
        return None if self.unknown or self.verdict.lacks_a_request else True

    @property
    def unknown(self) -> str | None:
        return memory.unknowns(self.case, self.verdict.estimate)

    @property
    def warnings(self) -> list[str]:
        advice, lines = self._other_layouts() if self.alternatives or self.more_nodes else None, []
        for found in self.verdict.warnings:
            shorter = self._shorter_requests() if found.rule == memory.RULE else None
            lines.append(" ".join(filter(None, (f"{found}.", found.fix or advice, shorter))))
        return lines

    def problems(self, overrule: str = "") -> list[Problem]:
        """`overrule` says how the user can go ahead against the estimate."""
        problems = []
        for found in self.verdict.refusals:
            fixes: list[str | None] = [found.fix or self._other_layouts()]
            if found.rule == memory.RULE:
                fixes += [self._shorter_requests(), overrule]
            problems.append(Problem(str(found), " ".join(filter(None, fixes))))
        return problems

    def summary(self) -> Sizing:
        estimate, layout = self.verdict.estimate, self.verdict.layout
        return {
            "gpu": self.case.gpu.name if self.case.gpu else None,
            **(estimate.summary() if estimate else memory.UNKNOWN),
            "reasons": self.reasons,
            "unknown": self.unknown,
            "unchecked": memory.unchecked(self.case, layout) if estimate and estimate.budget else [],
        }

    def _other_layouts(self) -> str:
        gpus = f"your {self.case.gpus} GPUs" if self.case.gpus > 1 else "your one GPU"
        if self.alternatives:
            verb = "work on" if self.verdict.estimate or self.case.shape else "use"
            return f"These {verb} {gpus}: {', '.join(map(str, self.alternatives))}."
        if self.more_nodes:
            nodes, layout = self.more_nodes
            return f"No layout works on {gpus}. {nodes} nodes of {self.case.gpus_per_node} would, as {layout}."
        return f"No layout works on {gpus}, or on more such nodes."

    def _shorter_requests(self) -> str | None:
        def is_too_long(length: int) -> bool:
            workload = dataclasses.replace(self.case.workload, max_model_len=length)
            found = memory.estimate(dataclasses.replace(self.case, workload=workload), self.verdict.layout)
            return found is None or found.lacks_a_request

        if not self.verdict.lacks_a_request:
            return None
        lengths = range(_LENGTH_STEP, self.case.max_model_len or 0, _LENGTH_STEP)
        fitting = bisect.bisect_left(lengths, True, key=is_too_long)
        return f"A max-model-len of {lengths[fitting - 1]} would fit." if fitting else None


def outline_of(config: ModelConfig, args: Flags) -> Outline:
    """What is known under these flags even if the shape is not."""
    return read_outline(with_overrides(config, args), quantization(args))


def shape_of(config: ModelConfig, args: Flags) -> tuple[Shape | None, str | None]:
    """The shape under these flags, or else why it is unknown."""
    try:
        return read_shape(with_overrides(config, args), quantization(args)), None
    except UnknownShape as reason:
        return None, str(reason)


def fit(case: Case, layout: Layout | None, goal: str) -> Fit:
    """With no layout, choose one for the goal."""
    verdict = layouts.judge(case, layout.filled(case.gpus)) if layout else layouts.choose(case, goal)
    reasons = layouts.reasons(case, verdict, goal) if layout is None and verdict.layout_works else []
    if all(finding.fix for finding in verdict.findings):
        return Fit(case, verdict, reasons, [], None)
    strict = dataclasses.replace(case, overrule_memory=False)
    others = [other for other in layouts.working(strict, goal) if other.layout != verdict.layout]
    others = [other for other in others if not other.lacks_a_request]
    is_usable = verdict.layout_works and not verdict.lacks_a_request
    if is_usable:
        others = [other for other in others if len(other.findings) < len(verdict.findings)]
    # Offer only the layouts that have as few findings as the best one.
    others = [other for other in others if len(other.findings) == len(others[0].findings)]
    more_nodes = None if others or is_usable else layouts.fewest_nodes(strict, goal)
    by_sizes: dict[Layout, Layout] = {}
    for other in others:
        by_sizes.setdefault(dataclasses.replace(other.layout, expert=False), other.layout)
    return Fit(case, verdict, reasons, list(by_sizes.values())[:_ALTERNATIVES], more_nodes)
