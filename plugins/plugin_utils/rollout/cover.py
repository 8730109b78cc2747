"""Which replicas cover for those that a turn stops. Where none does, the operator must consent."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace

from ...module_utils.base.names import pool_of
from ...module_utils.contracts.release import Probe, head_of
from ...module_utils.discovery import Facts
from ..base.problems import listing
from .model import Change, Turn
from .states import is_serving, latest_proven, states_by_replica
from .steps import RequireCover, with_hosts

# How many supervisors are asked. One answer is enough, so ask the last, which this run has proved most recently.
_COVERS_ASKED = 8


def covered(
    turns: Iterable[Turn],
    facts: Mapping[str, Facts],
    redundant: Collection[str],
    unseen: Mapping[str, Sequence[str]] | None = None,
    *,
    can_cover: bool = True,
) -> Iterator[Turn]:
    """`redundant` are the pools whose replicas are meant to cover for each other.

    `unseen` has the supervisors of their replicas outside --limit. Without `can_cover`, the doors cannot reach old
    replicas and new ones at once.
    """
    serving: dict[str, dict[str, Probe]] = {}
    for replica, states in states_by_replica(facts).items():
        if (proven := latest_proven(states)) and is_serving(states, facts):
            serving.setdefault(pool_of(replica), {})[replica] = proven["probe"]
    for turn in turns:
        cover, needs_force, witnesses = {}, {}, list[str]()
        stops = sorted({*turn.stopped_peers, *([turn.replica] if turn.change == Change.RESTART else [])})
        for pool in dict.fromkeys(map(pool_of, stops)):
            others = serving.get(pool, {})
            stopped = {name: others.pop(name) for name in stops if name in others}
            supervisors = [f"{head_of(probe)[1]}:{probe['watch_port']}" for probe in others.values()]
            supervisors += (unseen or {}).get(pool, ())
            if stopped and supervisors and can_cover:
                cover[pool] = supervisors[-_COVERS_ASKED:]
                heads = (head_of(probe)[0] for probe in stopped.values())
                witnesses = [next((head for head in heads if head in facts), turn.head)]
            elif stopped and pool in redundant:
                needs_force[pool] = _last_serving(pool, stopped, _drained(pool, facts), can_cover=can_cover)
        if turn.change >= Change.PROVE:
            serving.setdefault(pool_of(turn.replica), {})[turn.replica] = turn.probe
        # Ask the supervisors again, since the plan may be an hour old by the time of this turn.
        safeguard = RequireCover(turn.replica, witnesses, cover, in_check_mode=False, is_forcible=True)
        yield replace(turn, safeguard=with_hosts([safeguard]), needs_force=needs_force)


def _drained(pool: str, facts: Mapping[str, Facts]) -> list[str]:
    return [host for host, found in facts.items() if found["maintenance"] and pool in map(pool_of, found["services"])]


def _last_serving(pool: str, stopped: Collection[str], drained: Sequence[str], *, can_cover: bool) -> str:
    why = f"no other replica would serve while {listing(stopped)} restarts"
    fix = f"Run `rackrail resume {' '.join(drained)}`" if drained else "Bring any other replica back"
    if not can_cover:
        why = "its new addresses overlap its old ones, so no replica can serve while another changes"
    return (
        f"services.{pool}: {why}. It was not touched.\n"
        f"  {fix} first. --force, or -e service_force=true, accepts the outage."
    )
