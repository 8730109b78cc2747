"""A deployment's rollout: the order of all services' turns, their rails, and what serves meanwhile."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence

from ...module_utils.base.names import pool_of, service_of
from ...module_utils.discovery import Facts
from ..base.problems import listing
from ..settings.cluster import Cluster
from ..topology.build import Topology
from . import rail_changes
from .cover import covered
from .front_door import address_notices
from .model import RailChange, Rollout, ServiceChange, Stage, Turn
from .order import services_in_order
from .overlap import side_by_side
from .run_steps import run_stages
from .seeding import with_seeds
from .states import states_by_replica
from .steps import ShareAuthority, Verify, Withdraw


def plan_rollout(
    services: Iterable[ServiceChange],
    cluster: Cluster,
    topology: Topology,
    changes: Mapping[str, RailChange],
    *,
    shares_authority: bool,
) -> Rollout:
    nodes, facts = topology.nodes, topology.facts
    services = services_in_order(services, facts)
    rail_changes.require_turns(changes, services, facts)
    rail_changes.require_reachable_share(nodes, [address for change in changes.values() for address in change.leaving])
    turns = [turn for service in services if not service.blocker for turn in service.turns]
    if changes:
        turns = rail_changes.schedule(changes, turns, nodes, facts)
    else:
        turns = list(with_seeds(turns, cluster, topology))
    # `rackrail tune` has already asked the operator to accept outages.
    found = Counter(pool_of(replica) for replica in states_by_replica(facts) if service_of(replica) != cluster.on_trial)
    wanted = Counter(map(pool_of, topology.placements))
    down = topology.occasion.down
    found.update(
        pool_of(name) for name, place in topology.remembered.services.items() if place["gpus"].keys() <= down.keys()
    )
    redundant = [pool for pool in cluster.services if min(wanted[pool], found[pool]) > 1]
    turns = list(covered(turns, facts, redundant, can_cover=rail_changes.doors_reach_both(changes, nodes, facts)))

    preparation = rail_changes.preparation(changes, nodes)
    if shares_authority:
        preparation.append(ShareAuthority("", list(facts)))
    preparation.append(Withdraw("", list(topology.strays), topology.strays, "left"))
    downtime = {service.name: list(_downtime(service, turns, cluster, facts)) for service in services}
    outages = [notice for notices in downtime.values() for notice in notices]
    if changes:
        outages.append(
            f"The rails of {listing(changes)} change as their replicas restart, and are undone if they fail their test."
        )
    first, *own = run_stages(services, turns, facts, preparation)
    busy, unchanged = list[Stage](), list[Verify]()
    for stage in own:
        verifications = [step for step in stage.steps if isinstance(step, Verify)]
        if len(verifications) == len(stage.steps):
            unchanged += verifications
        else:
            busy.append(stage)
    return Rollout([first, *side_by_side(busy, turns)], outages, unchanged, downtime)


def _downtime(
    service: ServiceChange, turns: Sequence[Turn], cluster: Cluster, facts: Mapping[str, Facts]
) -> Iterator[str]:
    if service.door:
        yield from address_notices(service.name, service.door.final, cluster, facts)
    if service.parking:
        yield f"{service.name} is parked: it finishes its requests and stops."
    if outage := _outage(service.name, turns):
        yield outage


def _outage(name: str, all_turns: Sequence[Turn]) -> str | None:
    """Another service's turn may stop this one too, since new rails stop whatever runs on a node."""
    turns = [turn for turn in all_turns if service_of(turn.replica) == name]
    if not (stopping := [turn for turn in turns if turn.stops_any]):
        return None
    if any("ray" in turn.probe for turn in stopping):
        return f"{name} restarts. That ends the jobs which outlast its drain_timeout."
    if any(service_of(pool) == name for turn in all_turns for pool in turn.needs_force):
        return f"{name} would have no replica serving during its restart, so a deployment needs --force."
    if surge := next((turn for turn in turns if turn.is_surge), None):
        hosts = listing(surge.hosts)
        return f"{name} has no outage: a temporary replica on {hosts} is proved first, and serves during the restart."
    if not all(turn.has_serving_peer for turn in stopping):
        why = "has one replica" if len(turns) == 1 else "has no other replica to serve meanwhile"
        return f"{name} {why}, so it is down from its restart until it has been verified."
    return f"{name} changes one replica at a time. Each first finishes the requests that it is answering."
