"""One service's part of a deployment: its door, its replicas' turns, and why it may not be touched."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace

from ...module_utils.base.names import pool_of, service_of
from ...module_utils.contracts.door import Door
from ...module_utils.discovery import Facts
from ..base.problems import listing
from ..serving.door import door_states
from ..serving.node_group import NodeGroup
from ..settings.cluster import Cluster
from ..topology.build import Topology
from .briefs import with_briefs
from .front_door import deployed_door, held_back
from .model import Change, DoorChange, ServiceChange, Turn
from .order import in_turn
from .replica import plan_turn
from .states import replicas_found
from .steps import Block, Withdraw
from .surge import leading_to, with_clean_up, with_surge


def plan_change(
    groups: Sequence[NodeGroup],
    door: Door,
    cluster: Cluster,
    topology: Topology,
    credentials: Mapping[str, str],
    surge: NodeGroup | None = None,
) -> ServiceChange:
    name, facts, down = service_of(groups[0].name), topology.facts, topology.occasion.down
    door_change = replace(deployed_door(name, door, cluster, facts, credentials), down=list(down))
    found, copies = replicas_found(name, facts), replicas_found(name, topology.found)
    number = max((state["highest_release"] for states in copies.values() for state in states.values()), default=0) + 1
    turns = in_turn([plan_turn(group, number, cluster, topology, credentials) for group in groups], found)
    is_held = _maintenance_blocker(name, turns, cluster)
    why_not = is_held or _absence_blocker(name, turns, door_change, cluster, {*facts, *down})
    if surge:
        turns = with_surge(plan_turn(surge, number, cluster, topology, credentials), turns[0])
        groups, door_change = [surge, *groups], leading_to(turns[0], door_change)
    # With no replica to update, there is nothing for new keys to wait for.
    is_rekeyed = bool(is_held and (door_change.secrets_change or door_change.lagging))
    # A service that was parked or stopped has no clients to spare, and must not come back with a revoked key.
    records = [state["proven"] for states in found.values() for state in states.values() if state["proven"]]
    is_stopped = bool(records) and all(record["stopped"] for record in records)
    is_update = not (is_stopped or is_held) and any(turn.change >= Change.PROVE for turn in turns)
    if is_update and (held := held_back(name, door_change, facts)):
        # Until the door has its final form, only the nodes that have its record can ask through it.
        knowing = {host for host, state in door_states(name, facts).items() if state["door"] and host in held.hosts}
        knowing -= set(held.lagging)
        turns = [turn if turn.head in knowing else replace(turn, through_door=False) for turn in turns]
        door_change = held
    turns = list(with_briefs(turns, groups, found, cluster))
    if surge:
        turns = with_clean_up(name, turns, door_change)
    relieved = {
        host: own for host, all_ in topology.relieved.items() if (own := [one for one in all_ if one in copies])
    }
    service = ServiceChange(name=name, turns=turns, door=door_change, is_rekeyed=is_rekeyed, relieved=relieved)
    return replace(service, blocker=Block(name, service.hosts, why_not)) if why_not else service


def unplaced(name: str, cluster: Cluster, facts: Mapping[str, Facts]) -> ServiceChange:
    """For a service with a node that is outside --limit and was never seen."""
    hosts = cluster.endpoint_hosts(name)
    message = _left_out(name, [host for host in hosts if host not in facts])
    return ServiceChange(name=name, blocker=Block(name, [host for host in hosts if host in facts], message))


def parked(name: str, cluster: Cluster, topology: Topology) -> ServiceChange:
    """Its replicas and its door stop as under `rackrail stop`. Its releases, models and keys stay."""
    facts, down = topology.facts, topology.occasion.down
    running: dict[str, list[str]] = {}
    for replica, states in replicas_found(name, facts).items():
        for host, state in states.items():
            if state["engine"]["active"] or (state["proven"] and not state["proven"]["stopped"]):
                running.setdefault(host, []).append(replica)
    if running and (absent := [host for host in cluster.endpoint_hosts(name) if host not in (*facts, *down)]):
        return ServiceChange(name=name, blocker=Block(name, list(running), _left_out(name, absent)))
    return ServiceChange(name=name, parking=Withdraw(name, list(running), running, "stopped") if running else None)


def _maintenance_blocker(name: str, turns: Sequence[Turn], cluster: Cluster) -> str | None:
    for pool in cluster.pools(name):
        held = [turn.held_by for turn in turns if pool_of(turn.replica) == pool]
        down = [host for turn in turns if pool_of(turn.replica) == pool for host in turn.down]
        if all(held) and down:
            return (
                f"{cluster.setting_of(pool)}: it has no replica without {listing(down)}, which cannot be reached. "
                "Its replicas were not touched.\n  Bring that back, or move them with `rackrail repair`."
            )
        if all(held):
            return (
                f"{cluster.setting_of(pool)}: it has no replica without {listing(held[0])}, which is in maintenance. "
                f"The service was not touched.\n  Run `rackrail resume {held[0][0]}`, or leave it out of `hosts`."
            )
    return None


def _absence_blocker(
    name: str, turns: Sequence[Turn], door: DoorChange, cluster: Cluster, in_run: Collection[str]
) -> str | None:
    """Why the service cannot change without some hosts that are outside --limit, if that is so."""
    led_to, wanted = (len(form["engines"] + form["prefill"]) for form in (door.transitional, door.final))
    # A key that has leaked cannot wait for a node that is down.
    is_urgent = door.secrets_change and not door.is_moved and any(host in in_run for host, __ in door.final["hosts"])
    rolls = len(turns) > 1 and any(turn.change >= Change.PROVE or turn.leaving for turn in turns)
    if led_to > wanted or any(turn.retires for turn in turns):
        # A replica that is to be removed may be on any host.
        needed = list(cluster.hosts)
    else:
        needed = cluster.endpoint_hosts(name) if rolls or (door.changes and not is_urgent) else []
    absent = [host for host in needed if host not in in_run] or [host for turn in turns for host in turn.absent]
    return _left_out(name, absent) if absent else None


def _left_out(name: str, absent: Collection[str]) -> str:
    return (
        f"services.{name}: its nodes start and change together, and this run leaves out {listing(absent)}. "
        "The service was not touched.\n  Run again without --limit, or add --skip-tags service to prepare hosts only."
    )
