"""What a run is for, and which nodes it must do without. Each plan of a run takes it over from the one before."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from typing import Literal

from ...module_utils.contracts.roster import Entry
from ...module_utils.discovery import Facts

Purpose = Literal["deploy", "repair", "upgrade"]


@dataclass(frozen=True)
class Occasion:
    """`down` says why each of its nodes cannot be used. Those that are `broken` do answer, but are drained and
    cannot be planned. `now` is in seconds since 1970.

    A repair moves the replicas off the nodes in `focus`. An upgrade has those that it is changing there. A deployment
    of `only` some services leaves the others as they are. `plans` counts the run's plans, this one included.
    """

    purpose: Purpose = "deploy"
    down: Mapping[str, str] = field(default_factory=dict)
    broken: Collection[str] = ()
    focus: Collection[str] = ()
    now: int = 0
    only: Collection[str] = ()
    plans: int = 0

    @property
    def evacuated(self) -> Collection[str]:
        return self.focus if self.purpose == "repair" else ()


def entries_in(facts: Mapping[str, Facts]) -> dict[str, Entry]:
    """The newest that any of these nodes has, for each host."""
    rosters = (stored for found in facts.values() if (stored := found["roster"]["stored"]))
    pairs = (pair for roster in rosters for pair in roster["entries"].items())
    return dict(sorted(pairs, key=lambda pair: pair[1]["since"]))


def peers_in(facts: Mapping[str, Facts]) -> dict[str, list[str]]:
    """The addresses of the hosts that have a roster, as these nodes know them."""
    rosters = (stored for found in facts.values() if (stored := found["roster"]["stored"]))
    return {host: addresses for roster in rosters for host, addresses in roster["peers"].items()}


def returned(facts: Mapping[str, Facts]) -> set[str]:
    """The nodes that have missed a run. Where they differ from the others, the others are right."""
    missed = {host for host, entry in entries_in(facts).items() if entry["expected"] or entry["has_left"]}
    return {host for host, found in facts.items() if host in missed or found["roster"]["behind"]}


def releases_begun(facts: Mapping[str, Facts]) -> dict[str, int]:
    """As the nodes that have missed no run know them."""
    away = returned(facts)
    rosters = (stored for host, found in facts.items() if host not in away and (stored := found["roster"]["stored"]))
    return dict(sorted((pair for roster in rosters for pair in roster["releases"].items()), key=lambda pair: pair[1]))


def drained(facts: Mapping[str, Facts], broken: Collection[str] = ()) -> set[str]:
    """For a node that is not there to say, as the others last knew it."""
    noted = {host for host, entry in entries_in(facts).items() if entry["drained"] and host not in facts}
    return noted | set(broken) | {host for host, found in facts.items() if found["maintenance"]}
