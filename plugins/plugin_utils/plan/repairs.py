"""Which nodes a repair clears and takes back, and which services it must not touch."""

from collections.abc import Collection, Iterable, Mapping

from ...module_utils.base.names import service_of
from ...module_utils.contracts.door import Door
from ...module_utils.contracts.maintenance import BY_THE_WATCH
from ...module_utils.contracts.roster import blank_entry
from ...module_utils.discovery import Facts
from ..rollout.model import Change, ServiceChange
from ..rollout.states import is_serving, states_by_replica
from ..serving.door import door_states
from ..topology.build import Topology
from ..topology.occasion import Occasion, entries_in, returned


def to_evacuate(facts: Mapping[str, Facts], occasion: Occasion, answering: Collection[str]) -> list[str]:
    """The dead, and those with a fatal fault. A node that an operator has drained is expected back.

    So is one that still answers its peers. A fault that the watch has not acted on, for its breaker or its setting,
    is not acted on here either.
    """
    entries = entries_in(facts)
    noted = {host: entries.get(host, blank_entry()) for host in occasion.down}
    dead = (host for host, entry in noted.items() if entry["is_unfit"] or not (host in answering or entry["drained"]))
    return sorted({*dead, *occasion.broken, *(host for host, found in facts.items() if _is_unfit(found))})


def _is_unfit(facts: Facts) -> bool:
    record = facts["maintenance_record"]
    return facts["needs_a_spare"] or bool(record and record["cause"] == BY_THE_WATCH)


def mended(facts: Mapping[str, Facts], passing: Collection[str]) -> list[str]:
    """Drained for a fault, rebooted since, and `passing` the checks. An idle GPU cools down with nobody's help."""
    records = {host: found["maintenance_record"] for host, found in facts.items() if not found["faults"]}
    return [
        host
        for host, record in records.items()
        if record and record["cause"] == BY_THE_WATCH and record["has_rebooted"] and host in passing
    ]


def left_alone(changes: Iterable[ServiceChange], topology: Topology) -> dict[str, str | None]:
    """By service, why a repair does not touch it. There is nothing to say of one that is stopped, or not deployed."""
    found, reasons = states_by_replica(topology.found), dict[str, str | None]()
    evacuated = topology.occasion.evacuated
    hit = {name for name, place in topology.before_repair.items() if not place["gpus"].keys().isdisjoint(evacuated)}
    hit |= {name for name, states in found.items() if not states.keys().isdisjoint(evacuated)}
    for change in changes:
        own = {name: states for name, states in found.items() if service_of(name) == change.name}
        records = [state["proven"] for states in own.values() for state in states.values() if state["proven"]]
        was_placed = any(service_of(name) == change.name for name in topology.before_repair)
        leaving = {name for turn in change.turns for names in turn.retires.values() for name in names}
        leaving |= {turn.replica for turn in change.turns if turn.change == Change.RESTART}
        # One with no place is a surge replica. It has done its work once the service's own serves again.
        leaving &= topology.before_repair.keys()
        healthy = [name for name in sorted(leaving - hit) if is_serving(own[name], topology.facts)]
        if not was_placed or change.parking or (records and all(record["stopped"] for record in records)):
            reasons[change.name] = None
        elif edit := f"restart {healthy[0]}, which serves" if healthy else _other_edit(change, topology):
            reasons[change.name] = (
                f"services.{change.name}: the inventory would {edit}, so the service was left as it is, keys and all.\n"
                "  Run `rackrail deploy` first, or put the inventory back as it was deployed."
            )
    return reasons


def _other_edit(change: ServiceChange, topology: Topology) -> str | None:
    if added := [turn.replica for turn in change.turns if turn.replica not in topology.remembered.services]:
        return f"add {added[0]}"
    away, states = returned(topology.facts), door_states(change.name, topology.facts)
    doors = (state["door"] for host, state in states.items() if state["door"] and host not in away)
    if change.door and any(_terms(door) != _terms(change.door.final) for door in doors):
        return "change its front door"
    return None


def _terms(door: Door) -> list[object]:
    """What its clients depend on. The names on its certificate follow its hosts, which a repair may change."""
    return [door["port"], door["keyed"], door["tls"], door.get("origins"), door["body_limit"], door["limits"]]
