"""Updating a service's only replica with no outage. A surge replica is proved first, serves meanwhile, and leaves."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from ...module_utils.base.names import service_of
from ...module_utils.contracts.door import Door
from ...module_utils.contracts.release import api_servers
from ...module_utils.discovery import Facts
from ..topology.membership import recall
from ..topology.occasion import returned
from ..topology.surge import surge_name
from .model import Change, DoorChange, ServiceChange, Turn
from .states import replicas_found
from .steps import ConfigureDoor, Withdraw, with_hosts


def only_replica_to_restart(service: ServiceChange) -> str | None:
    """The replica that serves alone and must restart. A door that is outside the run could not be led to another."""
    if service.blocker or len(service.turns) != 1 or not (service.door and service.door.is_whole):
        return None
    (turn,) = service.turns
    is_alone = turn.is_serving and not (turn.has_serving_peer or turn.conflicts)
    return turn.replica if turn.change == Change.RESTART and is_alone else None


def left_over(service: str, facts: Mapping[str, Facts]) -> tuple[str, str] | None:
    """The service's only replica, and the surge replica that an update has left beside it by not finishing."""
    maps = {host: found["membership"] for host, found in facts.items()}
    placed = [replica for replica in recall(maps, facts, returned(facts)).services if service_of(replica) == service]
    states = replicas_found(service, facts).get(surge_name(placed[0])) if len(placed) == 1 else None
    # One that has an earlier release was a replica of its own, until `replicas` was lowered.
    if not states or any(state["proven"] and state["proven"]["earlier"] for state in states.values()):
        return None
    return placed[0], surge_name(placed[0])


def with_surge(surge: Turn, turn: Turn) -> list[Turn]:
    """`turn` is the only replica's, as it would be without a surge."""
    retires = {host: [name for name in names if name != surge.replica] for host, names in turn.retires.items()}
    retires |= {host: [*retires.get(host, ()), surge.replica] for host in surge.hosts}
    # What an interrupted run has left of a surge replica is nothing to go back to.
    return [
        replace(surge, is_surge=True, has_serving_peer=True, fallback=None, lost_fallback=None, reasons=(), edits=()),
        replace(turn, has_serving_peer=True, retires={host: names for host, names in retires.items() if names}),
    ]


def leading_to(surge: Turn, door: DoorChange) -> DoorChange:
    """The door leads to the surge replica too, until it has its final form."""
    engines = list(dict.fromkeys([*door.transitional["engines"], *api_servers(surge.probe)]))
    hosts = list(door.hosts)
    return replace(door, transitional={**door.transitional, "engines": engines}, transitional_on=hosts, final_on=hosts)


def with_clean_up(name: str, turns: Sequence[Turn], door: DoorChange) -> list[Turn]:
    """Both releases are written before either starts, and a failed update takes the surge replica away again."""
    surge, turn = turns
    engines = [engine for engine in door.transitional["engines"] if engine not in api_servers(surge.probe)]
    former: Door = {**door.transitional, "engines": engines}
    clean_up = with_hosts(
        [
            Withdraw(surge.replica, surge.affected, {host: [surge.replica] for host in surge.affected}, "left"),
            ConfigureDoor(name, door.transitional_on, former, "kept"),
        ]
    )
    return [
        replace(surge, preparation=[*turn.preparation, *surge.preparation], ends_surge=clean_up),
        replace(turn, preparation=(), ends_surge=clean_up),
    ]
