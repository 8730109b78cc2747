"""The turns of a run, in their order: what each one stops, what serves meanwhile, and what the nodes do without it."""

from __future__ import annotations

import itertools
from collections.abc import Collection, Mapping, Sequence
from typing import Any

from ...module_utils.base.names import pool_of, role_of, service_of
from ...module_utils.discovery import Facts
from ...module_utils.service.releases import ServiceState, Update
from ...module_utils.supervision.state import RUNNING
from ..base.problems import listing
from .replica import is_serving, last_settled, latest_proven

Work = dict[str, Any]
ReplicaStates = Mapping[str, Mapping[str, ServiceState]]
# One that answers is enough, and the last are those that this run has proved.
_COVERS_ASKED = 8


def states_by_replica(facts: Mapping[str, Facts]) -> dict[str, dict[str, ServiceState]]:
    states: dict[str, dict[str, ServiceState]] = {}
    for host, found in facts.items():
        for replica, state in found["services"].items():
            states.setdefault(replica, {})[host] = state
    return states


def is_running(state: ServiceState) -> bool:
    return bool(state["engine"]["active"] and state["supervisor"] and state["supervisor"]["phase"] in RUNNING)


def supervisor_of(probe: Mapping[str, Any]) -> str:
    return f"{probe['nodes'][0][1]}:{probe['watch_port']}"


def stopped_by(turn: Work) -> set[str]:
    """The other replicas that a turn stops."""
    return {replica for replicas in turn["in_the_way"].values() for replica in replicas}


def guard_turns(
    turns: Mapping[str, Work],
    facts: Mapping[str, Facts],
    redundant: Collection[str],
    unseen: Mapping[str, Sequence[str]] | None = None,
    *,
    can_cover: bool = True,
) -> None:
    """Note in each turn which replicas must serve meanwhile, or else that it needs the operator's consent.

    `redundant` are the pools whose replicas are meant to cover for each other, and `unseen` has the supervisors of
    their replicas outside --limit. Without `can_cover`, the doors cannot reach old replicas and new ones at once.
    """
    states = states_by_replica(facts)
    serving: dict[str, dict[str, Mapping[str, Any]]] = {}
    for replica, own_states in states.items():
        if (proven := latest_proven(own_states)) and is_serving(own_states, facts):
            serving.setdefault(pool_of(replica), {})[replica] = proven["probe"]
    for replica, turn in turns.items():
        turn |= {"cover": {}, "witness": None, "needs_force": {}, "update": _update(replica, turn, states)}
        turn["put_back"] = _put_back(turn, states)
        stops = sorted(stopped_by(turn) | ({replica} if turn["outage"] else set()))
        for pool in dict.fromkeys(map(pool_of, stops)):
            others = serving.get(pool, {})
            stopped = {name: others.pop(name) for name in stops if name in others}
            cover = [*map(supervisor_of, others.values()), *(unseen or {}).get(pool, ())] if can_cover else []
            if stopped and cover:
                turn["cover"][pool] = cover[-_COVERS_ASKED:]
                heads = (probe["nodes"][0][0] for probe in stopped.values())
                turn["witness"] = next((head for head in heads if head in facts), turn["head"])
            elif stopped and pool in redundant:
                turn["needs_force"][pool] = _last_serving(pool, stopped, _drained(pool, facts), can_cover=can_cover)
        if turn["trial"]:
            serving.setdefault(pool_of(replica), {})[replica] = turn["probe"]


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


def _update(replica: str, turn: Work, states: ReplicaStates) -> Update:
    """A trial of `rackrail tune` is never kept, and only a run can prove a pool's release with the other pool."""
    is_as_before = any(last_settled(state) == turn["release"] for state in states.get(replica, {}).values())
    fallback = turn["fallback"]["release"] if turn["fallback"] else turn["release"] if is_as_before else None
    if turn["probe"].get("provisional") or (role_of(replica) and fallback):
        return {"trial": None, "fallback": fallback}
    trial = {key: turn[key] for key in ("release", "probe", "log_patterns")}
    return {"trial": trial, "fallback": fallback}  # type: ignore[typeddict-item]


def _put_back(turn: Work, states: ReplicaStates) -> dict[str, dict[str, Update]]:
    """By host, for the replicas that a turn stops: how the nodes start them again if the run ends before their turn."""
    return {
        host: {replica: {"trial": None, "fallback": last_settled(states[replica][host])} for replica in replicas}
        for host, replicas in turn["in_the_way"].items()
    }


def batches_of(order: Sequence[str]) -> list[dict[str, Any]]:
    """Turns that follow each other in one service. Its first batch prepares its door, and its last finishes it."""
    runs = [(service, list(replicas)) for service, replicas in itertools.groupby(order, service_of)]
    first = {service: number for number, (service, __) in reversed(list(enumerate(runs)))}
    last = {service: number for number, (service, __) in enumerate(runs)}
    return [
        {"service": service, "replicas": replicas, "is_first": first[service] == at, "is_last": last[service] == at}
        for at, (service, replicas) in enumerate(runs)
    ]
