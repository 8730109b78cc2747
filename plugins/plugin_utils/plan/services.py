"""The part of the plan for one service or Ray cluster: its supplies, its groups, its door and its rollout."""

from __future__ import annotations

import dataclasses
import functools
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

from ...module_utils.base.names import pool_of, service_of
from ...module_utils.contracts.door import Door
from ...module_utils.discovery import Facts
from ..base.flags import shown_flags
from ..base.problems import Problems, listing
from ..components.nfs import require_reachable_share
from ..rollout import rail_changes
from ..rollout.front_door import address_notices, door_notices, door_of, door_work, hold_back
from ..rollout.model_files import named_paths
from ..rollout.order import hosts_involved, outage_notices, replicas_found, rollout, rollout_notices
from ..rollout.replica import limit_blocker, runs_a_trial
from ..rollout.turns import batches_of, guard_turns, states_by_replica
from ..serving import artifacts
from ..serving.ray_cluster import RayGroup, apps_work, plan_ray_cluster
from ..serving.replica import Launch
from ..serving.replicas import paired, plan_launches
from ..settings.cluster import Cluster
from ..settings.ray_cluster import RayCluster
from ..sizing import layouts
from ..topology.build import Arrangement
from .public import describe_ray_cluster, describe_service


def plan_service(
    plan: dict[str, Any], name: str, cluster: Cluster, arranged: Arrangement, copies: Mapping[str, str]
) -> list[Launch]:
    work, problems, pending = plan["work"], Problems(), list[str]()
    nodes, facts, launches, ray_group = arranged.nodes, arranged.facts, list[Launch](), None
    is_placed = all(arranged.of_pool(pool) for pool in cluster.pools(name))
    for pool in cluster.pools(name):
        present = [(nodes[host], found) for host in cluster.service_hosts[pool] if (found := nodes[host].facts)]
        pending += [kind for kind in _plan_supplies(work, pool, cluster, present, problems) if kind not in pending]
        with problems.collect(cluster.setting_of(pool)):
            if is_placed and isinstance(wanted := cluster.services[pool], RayCluster):
                ray_group = plan_ray_cluster(pool, wanted, cluster, nodes, arranged.placements[pool])
            elif is_placed:
                planned, notices = plan_launches(pool, cluster, nodes, arranged.of_pool(pool))
                launches += planned
                plan["notices"] += notices
    problems.raise_any()
    if not is_placed:
        hosts = cluster.endpoint_hosts(name)
        blocker = limit_blocker(name, [host for host in hosts if host not in facts])
        blocked = {"hosts": [host for host in hosts if host in facts], "leaving": [], "blocker": blocker}
        _add_rollout(work, name, {name: blocked}, {})
        return []
    with problems.collect(cluster.setting_of(name)):
        groups: Sequence[Launch | RayGroup] = [ray_group] if ray_group else (launches := paired(launches))
        door = door_of(groups, cluster)
        shown = (
            describe_ray_cluster(ray_group, door, cluster) if ray_group else describe_service(launches, door, cluster)
        )
        plan[cluster.endpoints[name].section][name] = shown
        if facts:
            shown |= _plan_rollout(plan, groups, door, cluster, facts, copies, pending)
        if facts and name == cluster.on_trial:
            work["trial"] = _describe_trial(name, launches[0], facts)
        if facts and ray_group:
            _plan_apps(plan, ray_group, cluster, facts)
    problems.raise_any()
    return launches


def _plan_rollout(
    plan: dict[str, Any],
    groups: Sequence[Launch | RayGroup],
    wanted: Door,
    cluster: Cluster,
    facts: Mapping[str, Facts],
    copies: Mapping[str, str],
    pending: list[str],
) -> dict[str, Any]:
    """Return what the public plan says of it."""
    name = service_of(groups[0].name)
    door = door_work(name, wanted, cluster, facts, copies)
    replicas = {key: own | {"pending": pending} for key, own in rollout(groups, door, cluster, facts, copies).items()}
    door = hold_back(name, door, replicas, facts)
    _add_rollout(plan["work"], name, replicas, door)
    plan["notices"] += rollout_notices(name, replicas) + door_notices(name, groups, door, cluster)
    plan["work"]["outages"] += address_notices(name, door["final"], cluster, facts)
    stops = any(own["outage"] or own["in_the_way"] for own in replicas.values())
    return {
        "release": replicas[groups[0].name]["release"] if door["hosts"] else None,
        "change": "restart" if stops else "start" if any(own["restart"] for own in replicas.values()) else "none",
        "reasons": list(dict.fromkeys(reason for own in replicas.values() for reason in own["reasons"])),
        "pending": pending,
    }


def plan_turns(
    plan: dict[str, Any], cluster: Cluster, arranged: Arrangement, changes: Mapping[str, rail_changes.RailChange]
) -> None:
    """What concerns the replicas of all services together: their order, their rails, and what serves meanwhile."""
    work, nodes, facts = plan["work"], arranged.nodes, arranged.facts
    turns = {replica: work["services"][replica] for own in work["rollouts"].values() for replica in own["replicas"]}
    rail_changes.require_turns(changes, turns, facts)
    require_reachable_share(nodes, [address for change in changes.values() for address in change.leaving])
    order = rail_changes.schedule(changes, turns, nodes, facts) if changes else list(turns)
    work["batches"] = batches_of(order)
    turns = {replica: turns[replica] for replica in order if "probe" in turns[replica]}
    # `rackrail tune` has asked already.
    found = Counter(pool_of(replica) for replica in states_by_replica(facts) if service_of(replica) != cluster.on_trial)
    redundant = [pool for pool, service in cluster.services.items() if min(service.replicas, found[pool]) > 1]
    guard_turns(turns, facts, redundant, can_cover=rail_changes.doors_reach_both(changes, nodes, facts))
    for name, own in work["rollouts"].items():
        own["hosts"] = list(
            dict.fromkeys([*own["hosts"], *hosts_involved({key: work["services"][key] for key in own["replicas"]})])
        )
        work["outages"] += outage_notices(name, turns)
    for host, change in changes.items():
        tests = rail_changes.cabling_tests(nodes[host], change, nodes)
        work["rail_changes"][host] = {"spares": change.spares_before, "cabling": tests}
    if changes:
        work["awaits"] = sorted({*work["awaits"], "departure"})
        work["outages"].append(
            f"The rails of {listing(changes)} change as their replicas restart, and are undone if they fail their test."
        )
    plan["notices"] += work["outages"]


def _describe_trial(name: str, launch: Launch, facts: Mapping[str, Facts]) -> dict[str, Any]:
    """What `rackrail tune` may choose from."""
    found = layouts.working(launch.fit.case, "throughput")
    return {
        "service": name,
        "args": shown_flags(launch.spelt.args),
        "layouts": [dataclasses.asdict(own.layout) for own in found],
        "is_left_over": any(map(runs_a_trial, replicas_found(name, facts).values())),
    }


def _plan_apps(plan: dict[str, Any], group: RayGroup, cluster: Cluster, facts: Mapping[str, Facts]) -> None:
    absent = [host for host in group.placement.hosts if host not in facts]
    if absent and len(absent) < len(group.placement.hosts) and group.service.apps:
        plan["notices"].append(
            f"The applications of {group.name} stay as they are, since {listing(absent)} is left out."
        )
    if not absent:
        plan["work"]["rollouts"][group.name]["apps"] = apps_work(group, cluster)


def _plan_supplies(
    work: dict[str, Any], name: str, cluster: Cluster, present: artifacts.Present, problems: Problems
) -> list[str]:
    """Return what the service still waits for."""
    service, pending = cluster.services[name], []
    supplied = [("engine", service.engine.name, functools.partial(artifacts.engine_work, service))]
    supplied += [
        ("model", path, functools.partial(artifacts.model_work, own, path))
        for path, own in cluster.models(name).items()
    ]
    named = (path for folder, own in cluster.models(name).items() for path in named_paths(own, folder))
    supplied += [("model", path, functools.partial(artifacts.named_work, path)) for path in named]
    for kind, subject, find_work in supplied if present else ():
        with problems.collect(cluster.setting_of(name)):
            for host, variables in find_work(present).items():
                work["hosts"][host][f"{kind}s"].setdefault(subject, variables)
                pending.append(kind)
    work["awaits"] = sorted({*work["awaits"], *pending})
    if "model" in pending and not isinstance(service, RayCluster):
        path = cluster.model_path(name)
        if not (name in cluster.model_configs or any(facts["models"][path]["config"] for __, facts in present)):
            work["configs"].append(path)
            work["awaits"] = sorted({*work["awaits"], "config"})
    return list(dict.fromkeys(pending))


def _add_rollout(work: dict[str, Any], name: str, replicas: Mapping[str, dict[str, Any]], door: dict[str, Any]) -> None:
    work["services"] |= replicas
    if (
        door.get("leaving")
        or door.get("final_on")
        or any(own["leaving"] or own.get("retire") for own in replicas.values())
    ):
        work["awaits"] = sorted({*work["awaits"], "departure"})
    hosts = list(dict.fromkeys([*hosts_involved(replicas), *door.get("hosts", ()), *door.get("leaving", ())]))
    work["rollouts"][name] = {"replicas": list(replicas), "hosts": hosts, "door": door}
