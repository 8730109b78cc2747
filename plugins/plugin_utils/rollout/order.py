"""The order in which a service's replicas change, and in which the services do."""

import graphlib
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace

from ...module_utils.base.names import role_of, service_of
from ...module_utils.contracts.release import Common
from ...module_utils.discovery import Facts
from ...module_utils.engine.screening import cache_types
from ..base.problems import refusal
from .model import Change, ServiceChange, Turn
from .states import Found, States, collides, takes_requests


def in_turn(turns: Sequence[Turn], found: Found) -> list[Turn]:
    """Put one service's turns in order, and note what each must stop first and what serves meanwhile."""
    turns = sorted(turns, key=lambda turn: not _can_go_first(turn, found))
    cleared = _displaced(turns, found) | _unmatched(turns[1:], found)
    surplus = found.keys() - {turn.replica for turn in turns}
    turns[0] = replace(turns[0], conflicts=_by_host(cleared, found))
    # Replicas that are no longer wanted keep serving, or at least keep their releases, until the last turn succeeds.
    turns[-1] = replace(turns[-1], retires=_by_host(surplus, found))
    serving = {turn.replica for turn in turns if turn.is_serving}
    serving |= {replica for replica in surplus if any(map(takes_requests, found[replica].values()))}
    return with_peers(turns, {role_of(turn.replica) for turn in turns}, serving - cleared, cleared)


def with_peers(
    turns: Iterable[Turn], roles: set[str | None], serving: set[str], cleared: Collection[str] = ()
) -> list[Turn]:
    """A service answers while a replica of each of its `roles` serves. The first turn stops the `cleared` ones."""
    planned, serving, count = [], set(serving), Counter(map(role_of, serving))
    for turn in turns:
        own = role_of(turn.replica)
        has_serving_peer = all(count[role] > (role == own and turn.replica in serving) for role in roles)
        if not turn.held_by and turn.replica not in serving:
            serving.add(turn.replica)
            count[own] += 1
        planned.append(
            replace(
                turn,
                still_down=sorted(set(cleared) - serving - {turn.replica}),
                has_serving_peer=has_serving_peer,
                # A prefill replica can be asked through the door only once a decode replica is there too.
                through_door=all(count[role] for role in roles),
                fallback=None if turn.replica in cleared else turn.fallback,
            )
        )
    return planned


def _takes_from(turn: Turn, states: States) -> bool:
    """Whether a turn's release is to have GPUs or ports on which that other replica runs."""
    return any(collides(turn.specs.get(host), state) for host, state in states.items())


def _can_go_first(turn: Turn, found: Found) -> bool:
    """A replica that is down anyway, and in nobody's way, serves while the others take their turns."""
    if turn.is_serving or turn.change < Change.PROVE:
        return False
    return not any(_takes_from(turn, states) for replica, states in found.items() if replica != turn.replica)


def _displaced(turns: Sequence[Turn], found: Found) -> set[str]:
    """Replicas that run on the GPUs or ports that an earlier one is to have. Surplus replicas count as the last."""
    indexes = {turn.replica: index for index, turn in enumerate(turns)}
    return {
        replica
        for replica, states in found.items()
        if any(turn.change >= Change.START and _takes_from(turn, states) for turn in turns[: indexes.get(replica)])
    }


def _unmatched(later: Iterable[Turn], found: Found) -> set[str]:
    """Replicas that must stop early: pools exchange a KV cache only with the same engine, model and cache types."""

    def kind(spec: Common) -> list[object]:
        return [spec["engine"], spec["model"], cache_types(spec)]

    return {
        turn.replica
        for turn in later
        if role_of(turn.replica) and turn.change >= Change.START
        for host, state in found.get(turn.replica, {}).items()
        if state["engine"]["active"] and state["spec"] and host in turn.specs
        if turn.has_new_files or kind(turn.specs[host]) != kind(state["spec"])
    }


def _by_host(replicas: Collection[str], found: Found) -> dict[str, list[str]]:
    listed: dict[str, list[str]] = {}
    for replica in (replica for replica in found if replica in replicas):
        for host in found[replica]:
            listed.setdefault(host, []).append(replica)
    return listed


def services_in_order(services: Iterable[ServiceChange], facts: Mapping[str, Facts]) -> list[ServiceChange]:
    """A service goes after those that still run on the GPUs or ports that it is to have."""
    by_name = {service.name: service for service in services}
    waits_for = {
        name: [holder for holder in holders(service, facts) if holder in by_name] for name, service in by_name.items()
    }
    try:
        return [
            replace(by_name[name], after=waits_for[name])
            for name in graphlib.TopologicalSorter(waits_for).static_order()
        ]
    except graphlib.CycleError as error:
        names = sorted(set(error.args[1]))
        what = f"{' and '.join(names)} would each start on what the other still runs on"
        raise refusal(what, f"Run `rackrail stop {names[0]}` first, or move one at a time.", "services") from None


def holders(service: ServiceChange, facts: Mapping[str, Facts]) -> Iterator[str]:
    for turn in (turn for turn in service.turns if turn.change >= Change.START):
        for host, spec in turn.specs.items():
            others = {name: state for name, state in facts[host]["services"].items() if name != turn.replica}
            for other, state in others.items():
                if service_of(other) != service.name and collides(spec, state, others.values()):
                    yield service_of(other)
