"""From settings and facts to the plan. Nothing here reads a file or talks to a host."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from ...module_utils.base.names import pool_of, service_of
from ...module_utils.discovery import Facts
from ..base.problems import Problems, listing, refusal
from ..components import firewall, packages, rdma
from ..components.monitoring.component import monitoring_ports, plan_monitoring
from ..components.nfs import storage_work
from ..components.webui.component import plan_webui, webui_ports
from ..depot.reading import Depot
from ..depot.work import depot_work
from ..fabric.description import describe_fabric
from ..metal.plan import MetalPlan
from ..rollout import rail_changes
from ..rollout.front_door import other_ports, planned_ports
from ..rollout.order import hosts_involved, in_order
from ..serving import artifacts
from ..serving.exposure import authority_work
from ..serving.peer_copies import plan_copies
from ..settings.cluster import GROUP, MONITORING, SERVICES, WEBUI, Cluster
from ..topology.build import arrange
from ..topology.membership import Membership, is_stored, updated
from ..topology.nodes import Node
from ..topology.placement import Placement, leftovers
from .services import plan_service, plan_turns

FORMAT = 1


def make_plan(
    cluster: Cluster,
    facts: Mapping[str, Facts],
    copies: Mapping[str, str] | None = None,
    other_maps: Mapping[str, Mapping[str, Any] | None] | None = None,
    depot: Depot | None = None,
) -> dict[str, Any]:
    """`facts` has the hosts of this run, and none for an offline plan.

    `copies` has the digests of the controller's credentials, and `other_maps` what hosts outside --limit have stored.
    `work` holds the roles' variables. It is not part of the plan's public format.
    """
    _require_loaded_settings(cluster, facts)
    arranged = arrange(cluster, facts, other_maps)
    facts, remembered, nodes, placements = arranged.facts, arranged.remembered, arranged.nodes, arranged.placements
    forgotten = leftovers(cluster, nodes, remembered)
    unplaced = cluster.services.keys() - set(map(pool_of, placements))
    places = {name: place for name, place in remembered.services.items() if pool_of(name) in unplaced}
    places |= forgotten | {name: placement.place() for name, placement in placements.items()}
    membership = updated(remembered, {name: node.member() for name, node in nodes.items() if node.hostname}, places)

    plan: dict[str, Any] = {
        "format": FORMAT,
        "hosts": {name: node.summary() for name, node in nodes.items()},
        "services": {},
        "ray_clusters": {},
        "notices": [
            f"{name} is on {listing(place['gpus'])} but not in the inventory. "
            f"`rackrail remove {service_of(name)}` takes it away."
            for name, place in forgotten.items()
        ],
        "work": {
            "membership": membership.record(),
            "members": [address for node in nodes.values() for address in node.addresses],
            "hosts_entries": packages.hosts_entries(nodes.values()),
            "hosts": {host: {"engines": {}, "models": {}} for host in facts},
            "services": {},
            "rollouts": {},
            "batches": [],
            "outages": [],
            "rail_changes": {},
            "authority": None,
            "configs": [],
            "awaits": [],
        },
    }
    problems, launches = Problems(), []
    for name in cluster.endpoints:
        with problems.collect():
            launches += plan_service(plan, name, cluster, arranged, copies or {})
    rollouts = plan["work"]["rollouts"]
    with problems.collect():
        plan["work"]["rollouts"] = {
            name: rollouts[name] for name in in_order(rollouts, plan["work"]["services"], facts)
        }
    changes = rail_changes.deferred_changes(nodes, facts)
    plan["work"]["members"] += rail_changes.passing_addresses(changes, facts)
    # A service that could not be planned would look as if it had left the inventory.
    if not problems:
        with problems.collect():
            plan_turns(plan, cluster, arranged, changes)
    with problems.collect(WEBUI):
        plan_webui(plan, cluster, nodes, copies or {})
    with problems.collect():
        plan["work"]["authority"] = _plan_authority(plan, cluster, facts, copies or {})
    with problems.collect(MONITORING):
        plan_monitoring(plan, cluster, arranged)
    artifacts.fetch_shared_once(plan["work"]["hosts"], nodes)
    # Copies come before the turns, when these nodes do not have their planned addresses yet.
    settled = {host: own for host, own in plan["work"]["hosts"].items() if host not in changes}
    plan["work"]["copies"] = plan_copies(settled, nodes)
    for host, found in facts.items():
        with problems.collect(host=host):
            _plan_host_work(plan, cluster, nodes, nodes[host], found, placements, membership, arranged.machines[host])
            if found["depot"] != (depot.sha256 if depot else None):
                plan["hosts"][host]["todo"].insert(0, "depot")
    problems.raise_any()
    if depot:
        plan["work"]["depot"] = depot_work(depot, cluster, facts, plan["work"]["hosts"])
    new_rails = {host for host in facts if "rails" in plan["hosts"][host]["todo"]}
    plan["work"]["fabric"] = describe_fabric(cluster, nodes, launches, new_rails)
    return plan


def _require_loaded_settings(cluster: Cluster, facts: Mapping[str, Facts]) -> None:
    """With the defaults in place of settings that did not load, a run would strip nodes that serve."""
    found = {service_of(name) for host, own in facts.items() if host not in cluster.adopted for name in own["services"]}
    if found and not cluster.names_services:
        what = f"the nodes have {listing(sorted(found))}, but the inventory has no {SERVICES} at all"
        fix = f"See that group_vars/{GROUP}.yml is named so and is not empty. For no service, write `{SERVICES}: {{}}`."
        raise refusal(what, fix)


def _plan_authority(
    plan: Mapping[str, Any], cluster: Cluster, facts: Mapping[str, Facts], copies: Mapping[str, str]
) -> dict[str, Any] | None:
    doors = [
        own["door"] for own in plan["work"]["rollouts"].values() if own["door"] and "names" in own["door"]["final"]
    ]
    issues = any(door["issues"] for door in doors) or any(
        own.get("webui", {}).get("names") for own in plan["work"]["hosts"].values()
    )
    is_used = doors or plan.get("webui", {}).get("certificate_file") == cluster.authority_copy
    return authority_work(cluster, facts, copies, issues=issues) if facts and is_used else None


def _has_service_work(host: str, work: Mapping[str, Any]) -> bool:
    steps = ("share_token", "stage", "records", "accept", "leaving", "in_the_way", "retire", "blocker")
    replicas = (own for name, own in work["services"].items() if host in hosts_involved({name: own}))
    doors = [own["door"] for own in work["rollouts"].values() if own["door"]]
    return any(own.get(step) for own in replicas for step in steps) or any(
        host in (*door["meanwhile_on"], *door["final_on"], *door["leaving"], *door["hosts"] * door["share_key"])
        for door in doors
    )


def _plan_host_work(
    plan: dict[str, Any],
    cluster: Cluster,
    nodes: Mapping[str, Node],
    node: Node,
    facts: Facts,
    placements: Mapping[str, Placement],
    membership: Membership,
    machine: MetalPlan,
) -> None:
    shared = plan["work"]
    work = shared["hosts"][node.name]
    work |= machine.variables
    plan["notices"] += [f"{node.name}: {notice}" for notice in machine.notices]
    if set(machine.todo) - {"proxy"}:
        shared["awaits"] = sorted({*shared["awaits"], "machine"})
    work["storage"] = storage_work(cluster, nodes, node, facts)
    if work["storage"]:
        shared["awaits"] = sorted({*shared["awaits"], "storage"})
    work["rails"] = [rail.record() for rail in node.rails if not rail.adopted]
    work["roce"] = rdma.roce_work(node, facts)
    work["perftest"] = rdma.perftest_source(node.settings) | {"runtime": rdma.perftest_of(node, facts)[1]}
    work["configs"] = [path for path, own in work["models"].items() if own["download"] and path in shared["configs"]]
    work["hosts_file"] = node.settings.hosts_file
    doors, other_doors = planned_ports(node.name, shared["rollouts"]), other_ports(node.name, facts, shared["rollouts"])
    other_doors += webui_ports(node.name, cluster, facts) + monitoring_ports(node.name, cluster)
    work["firewall"] = firewall.firewall_ports(node, facts, placements, doors + other_doors)
    work["packages"] = packages.missing_packages(cluster, node.name, facts, work, has_door=bool(doors))
    runs_replicas = any(node.name in placed.gpus for placed in placements.values())
    differs = {
        **dict.fromkeys(machine.todo, True),
        "membership": not is_stored(membership, node.name, facts),
        "packages": work["packages"],
        "docker": machine.docker_differs,
        "rails": packages.rails_differ(facts, work["rails"]) and not machine.lacks_nics,
        "spare_addresses": rail_changes.has_needless_spares(node, facts) and not shared["rail_changes"],
        "roce": rdma.roce_differs(facts, work["roce"]),
        "perftest": rdma.must_build_perftest(cluster, node, facts),
        "hosts": packages.hosts_file_differs(facts, shared["hosts_entries"] if work["hosts_file"] else {}),
        "firewall": firewall.firewall_differs(facts, shared["members"], work["firewall"]),
        **dict.fromkeys(work["storage"], True),
        "engine": work["engines"],
        "model": work["models"],
        "authority": shared["authority"],
        "watchdog": runs_replicas and not facts["watchdog_is_current"],
        "service": _has_service_work(node.name, shared),
        "webui": "webui" in work,
        "monitoring": "monitoring" in work,
    }
    plan["hosts"][node.name]["todo"] = [role for role, needed in differs.items() if needed]
    if differs["spare_addresses"]:
        shared["awaits"] = sorted({*shared["awaits"], "departure"})
    if differs["firewall"] and (ports := firewall.bystanders(facts, work["firewall"])):
        plan["notices"].append(
            f"{node.name}: other programs listen on ports {ports}, which only cluster members will reach. "
            "rackrail_firewall_open_ports keeps a port open."
        )
