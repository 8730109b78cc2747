"""Whether an engine has kernels for a weight format on a GPU."""

from collections.abc import Iterator, Mapping
from typing import Any

from ..base.parsers import version_numbers
from ..base.tables import table
from ..hardware.gpus import GpuKind
from .cases import Case, Finding
from .formats import Format


def format_findings(case: Case) -> Iterator[Finding]:
    """A vendor's build may have kernels that its release lacks, so a guess at the engine or the format only warns."""
    stored, gpu, engine = case.model.stored_format, case.gpu, case.engine
    if stored is None or gpu is None:
        return
    for found in {each.name: each for each in (stored, stored.experts) if each}.values():
        gap = next((gap for gap in table("gpus")["format_gaps"] if _applies(gap, case, gpu, found)), None)
        if gap:
            what = f"the weights are {found}, and on {gpu.name} {engine} {gap['what']}"
            is_sure = gap.get("refuses", False) and not (engine.is_guess or engine.profile or found.is_guess)
            yield Finding("weight format", what, is_sure, gap["fix"])


def _applies(gap: Mapping[str, Any], case: Case, gpu: GpuKind, stored: Format) -> bool:
    return (
        gap.get("format", stored.name) == stored.name
        and gap.get("method", stored.method) == stored.method
        and (case.has_experts or not gap.get("experts"))
        and bool({gpu.vendor, gpu.architecture} & set(gap["gpus"]))
        and ("before" not in gap or case.engine.planned_for < version_numbers(gap["before"]))
    )
