"""The known faults, from data/signatures."""

import functools
from dataclasses import dataclass

from ...module_utils.engine.engine_log import SERVED
from ..base.tables import table

# The most telling first. A hint has several causes, and a consequence follows from another process's fault.
STRENGTHS = ("cause", "hint", "consequence")
CONSEQUENCE = STRENGTHS.index("consequence")
_AREAS = ("network", "machine", "engine", "libraries", "supervisor")


@dataclass(frozen=True, eq=False)
class Signature:
    """Each of `lines` is pieces of text in their order. docs/guides/troubleshooting.md explains the rest."""

    name: str
    kind: str
    cause: str
    fix: str
    lines: tuple[tuple[str, ...], ...]
    unless: tuple[str, ...]
    until: tuple[str, ...]
    strength: int
    passing: bool
    alternatives: tuple[str, ...]

    @property
    def is_telling(self) -> bool:
        return self.strength != CONSEQUENCE and not self.passing

    @property
    def outlasts_a_start(self) -> bool:
        return self.is_telling and not self.until


@functools.cache
def signatures() -> dict[str, Signature]:
    entries = (entry for area in _AREAS for entry in table(f"signatures/{area}").items())
    return {
        name: Signature(
            name,
            entry["kind"],
            entry["cause"],
            entry["fix"],
            tuple(tuple(line.lower().split("*")) for line in entry["lines"]),
            tuple(entry.get("unless", ())),
            (*entry.get("until", ()), *(SERVED if entry.get("passing") else ())),
            STRENGTHS.index(entry.get("strength", "cause")),
            entry.get("passing", False),
            tuple(entry.get("or", ())),
        )
        for name, entry in entries
    }
