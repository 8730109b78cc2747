"""From settings and facts to the plan, layer by layer. Nothing here reads a file or talks to a host."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import replace

from ...module_utils.base.names import service_of
from ...module_utils.contracts.membership import StoredMap
from ...module_utils.discovery import Facts
from ..base.problems import Problems, listing, refusal
from ..components.api import Context, Part
from ..components.registry import COMPONENTS
from ..depot.work import Depot, depot_work
from ..fabric.description import describe_fabric
from ..rollout.deployment import plan_rollout
from ..rollout.model import ServiceChange
from ..rollout.rail_changes import deferred_changes
from ..serving.exposure import AuthorityWork, authority_work
from ..serving.peer_copies import plan_copies
from ..serving.shared_storage import fetched_once
from ..settings.cluster import GROUP, SERVICES, Cluster
from ..topology.build import build_topology
from ..topology.nodes import Node
from .model import Plan
from .overview import public_plan, todo_by_host
from .services import PlannedService, plan_service
from .tuning import describe_trial


def make_plan(
    cluster: Cluster,
    found: Mapping[str, Facts],
    credentials: Mapping[str, str] | None = None,
    other_maps: Mapping[str, StoredMap | None] | None = None,
    depot: Depot | None = None,
    *,
    check_mode: bool = False,
    outsiders: Mapping[str, Facts | None] | None = None,
    left_out: Mapping[str, Facts | None] | None = None,
) -> Plan:
    """`found` has the facts of the hosts in this run, and none for an offline plan.

    `credentials` has the digests of the controller's copies, and `other_maps` what hosts outside --limit have stored.
    `outsiders` and `left_out` are the gateway's other hosts, as in a component's Context.
    """
    _require_loaded_settings(cluster, found)
    topology = build_topology(cluster, found, other_maps)
    nodes, facts, problems = topology.nodes, topology.facts, Problems()

    services: dict[str, PlannedService] = {}
    for name in cluster.endpoints:
        with problems.collect():
            of_recipe = _check_recipe(name, cluster, nodes)
            service = plan_service(name, cluster, topology, credentials or {})
            services[name] = replace(service, notices=[*of_recipe, *service.notices])
    changes = {name: service.change for name, service in services.items() if service.change}
    rail_changes = deferred_changes(nodes, facts)
    # A node whose rails change takes no part in copying: it gets its planned address only later, in its turn.
    fetches = fetched_once((fetch for service in services.values() for fetch in service.fetches), nodes)
    fetches, copy_rounds = plan_copies(fetches, (node for node in nodes.values() if node.name not in rail_changes))

    parts: dict[str, Part] = {}
    context = Context(
        cluster=cluster,
        topology=topology,
        credentials=credentials or {},
        services={name: service.shown for name, service in services.items() if service.shown},
        doors={name: change.door for name, change in changes.items() if change.door},
        fetches=fetches,
        rail_changes=rail_changes,
        depot_sha256=depot.sha256 if depot else None,
        check_mode=check_mode,
        outsiders=outsiders or {},
        left_out=left_out or {},
        parts=parts,
    )
    for component in COMPONENTS:
        with problems.collect(component.section.name if component.section else ""):
            parts[component.name] = component.plan(context)
    authority = None
    with problems.collect():
        authority = _plan_authority(context, parts.values())
    # A service that could not be planned would look as if it had left the inventory.
    if services.keys() == cluster.endpoints.keys():
        with problems.collect():
            rollout = plan_rollout(changes.values(), cluster, topology, rail_changes, shares_authority=bool(authority))
    problems.raise_any()

    todo = todo_by_host(context, parts, rollout)
    unknown_models = {path for service in services.values() for path in service.unknown_models}
    images = (image for part in parts.values() for work in part.hosts.values() for image in work.images)
    replicas = [replica for service in services.values() for replica in service.replicas]
    tried = cluster.on_trial or ""
    return Plan(
        public=public_plan(context, services, parts.values(), rollout, todo),
        machines=topology.machines,
        components=parts,
        fetches=fetches,
        unknown_models=unknown_models,
        copy_rounds=copy_rounds,
        changes_rails=bool(rail_changes),
        rollout=rollout,
        authority=authority,
        fabric=describe_fabric(cluster, nodes, replicas, {host for host in todo if "rails" in todo[host]}),
        depot=depot_work(depot, cluster, facts, fetches, images) if depot else None,
        trial=describe_trial(services[tried], changes[tried], facts) if tried in context.doors else None,
        awaits=_awaits(context, changes.values(), todo) | ({"config"} if unknown_models else set()),
    )


def _require_loaded_settings(cluster: Cluster, facts: Mapping[str, Facts]) -> None:
    """With the defaults in place of settings that did not load, a run would strip nodes that serve."""
    found = {service_of(name) for host in facts.keys() - cluster.adopted for name in facts[host]["services"]}
    if found and not cluster.names_services:
        what = f"the nodes have {listing(sorted(found))}, but the inventory has no {SERVICES} at all"
        fix = f"See that group_vars/{GROUP}.yml is named so and is not empty. For no service, write `{SERVICES}: {{}}`."
        raise refusal(what, fix)


def _check_recipe(name: str, cluster: Cluster, nodes: Mapping[str, Node]) -> list[str]:
    """The catalogue's layers were chosen before any node showed its GPUs. Returns the recipe's notices."""
    if not (defaults := cluster.catalogued.get(name)):
        return []
    problems, setting = Problems(), f"{cluster.setting_of(name)}.recipe"
    for host in cluster.endpoint_hosts(name):
        if (gpu := nodes[host].gpu) and defaults.hardware.differs_from(gpu):
            what = f"its flags are those for {defaults.hardware.name}, but the node has {gpu.name}"
            problems.add(what, "Correct rackrail_gpu_model or the recipe's `hardware`, or set `hosts`.", setting, host)
    problems.raise_any()
    return [f"{setting}: {notice}" for notice in defaults.notices]


def _plan_authority(context: Context, parts: Collection[Part]) -> AuthorityWork | None:
    doors = [door for door in context.doors.values() if "names" in door.final]
    if not (context.topology.facts and (doors or any(part.uses_authority for part in parts))):
        return None
    issues = any(door.needs_certificate for door in doors) or any(part.needs_certificate for part in parts)
    return authority_work(context.cluster, context.topology.facts, context.credentials, issues=issues)


def _awaits(context: Context, changes: Iterable[ServiceChange], todo: Mapping[str, Sequence[str]]) -> set[str]:
    due = {name for names in todo.values() for name in names}
    awaited = {
        "machine": any(machine.todo for machine in context.topology.machines.values()),
        "storage": any(component.name in due for component in COMPONENTS if component.phase == "storage"),
        "engine": "engine" in due,
        "model": "model" in due,
        "gateway": context.gateway and not due.isdisjoint(("service", "authority")),
        "departure": context.rail_changes or "spare_addresses" in due or any(change.vacates for change in changes),
    }
    return {name for name, is_awaited in awaited.items() if is_awaited}
