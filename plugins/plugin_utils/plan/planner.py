"""From settings and facts to the plan, layer by layer. Nothing here reads a file or talks to a host."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from ...module_utils.base.names import service_of
from ...module_utils.contracts.membership import StoredMap
from ...module_utils.discovery import Facts
from ..base.problems import Problems, Refusal, listing, refusal
from ..checks.report import make_report
from ..components.api import Context, Part
from ..components.registry import COMPONENTS
from ..depot.work import Depot, depot_work
from ..fabric.description import describe_fabric
from ..rollout.deployment import plan_rollout
from ..rollout.model import Change, ServiceChange
from ..rollout.rail_changes import deferred_changes
from ..rollout.surge import only_replica_to_restart
from ..serving.exposure import AuthorityWork, authority_work
from ..serving.peer_copies import plan_copies
from ..serving.shared_storage import fetched_once
from ..settings.cluster import GROUP, SERVICES, Cluster
from ..topology.build import Topology, build_topology
from ..topology.nodes import Node
from ..topology.occasion import Occasion
from . import absence, selection
from .model import Plan
from .overview import public_plan, todo_by_host
from .repairs import left_alone
from .services import PlannedService, plan_service
from .tuning import describe_trial


class _Given(NamedTuple):
    credentials: Mapping[str, str]
    other_maps: Mapping[str, StoredMap | None]
    depot: Depot | None
    check_mode: bool
    outsiders: Mapping[str, Facts | None]
    left_out: Mapping[str, Facts | None]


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
    occasion: Occasion = Occasion(),  # noqa: B008 - It is frozen.
) -> Plan:
    """`found` has the facts of the hosts in this run, and none for an offline plan.

    `credentials` has the digests of the controller's copies, and `other_maps` what hosts outside --limit have stored.
    `outsiders` and `left_out` are the gateway's other hosts, as in a component's Context.
    """
    _require_loaded_settings(cluster, found)
    given = _Given(credentials or {}, other_maps or {}, depot, check_mode, outsiders or {}, left_out or {})
    try:
        return _plan(cluster, found, occasion, given)
    except Refusal as refused:
        if not (broken := absence.broken(refused, found, occasion)):
            raise
    occasion = replace(occasion, down={**occasion.down, **broken}, broken=[*occasion.broken, *broken])
    return _plan(cluster, {host: facts for host, facts in found.items() if host not in broken}, occasion, given)


def _plan(cluster: Cluster, found: Mapping[str, Facts], occasion: Occasion, given: _Given) -> Plan:
    credentials, other_maps, depot, check_mode, outsiders, left_out = given
    others = selection.unselected(occasion.only, cluster)
    kept_pools = [pool for name in others for pool in cluster.pools(name)]
    topology = build_topology(cluster, found, other_maps, occasion, kept_pools)
    # With no record of a node, its index and addresses would be guesses.
    if strangers := {host: why for host, why in occasion.down.items() if not topology.nodes[host].hostname}:
        raise absence.unreachable(strangers)
    problems, failures = Problems(), []
    services = _plan_services(cluster, topology, credentials, problems, cluster.endpoints)
    if occasion.purpose == "repair" and not problems:
        reasons = left_alone((service.change for service in services.values() if service.change), topology)
        if reasons:
            pools = [pool for name in reasons for pool in cluster.pools(name)]
            topology = build_topology(cluster, found, other_maps, occasion, pools)
            services = _plan_services(cluster, topology, credentials, problems, cluster.endpoints)
            services |= {name: _untouched(services[name]) for name in reasons if name in services}
            failures = list(filter(None, reasons.values()))
    nodes, facts, waiting = topology.nodes, topology.facts, list[ServiceChange]()
    if others and not problems:
        all_changes = [service.change for service in services.values() if service.change]
        selection.require_free_gpus(all_changes, others, facts)
        waiting = selection.with_work(change for change in all_changes if change.name in others)
        services |= {name: _untouched(services[name]) for name in others}
    rail_changes = deferred_changes(nodes, facts)
    # New rails restart whatever runs on a node, and a repair needs the free GPUs for good.
    if (
        occasion.purpose == "deploy"
        and not (rail_changes or problems)
        and (lone := _wanting_a_surge(services, cluster))
    ):
        topology = topology.with_surges(lone, cluster, _unhealthy(cluster, facts))
        services |= _plan_services(cluster, topology, credentials, problems, topology.surges)
    changes = {name: service.change for name, service in services.items() if service.change}
    if rail_changes and occasion.purpose != "deploy":
        what = f"the inventory changes the rails of {listing(rail_changes)}, which only a deployment does"
        raise refusal(what, "Run `rackrail deploy` first, or put the inventory back as it was deployed.")
    if rail_changes and others:
        what = f"the inventory changes the rails of {listing(rail_changes)}, which restarts every service on them"
        raise refusal(what, "Deploy without naming a service.")
    # A node whose rails change takes no part in copying: it gets its planned address only later, in its turn.
    fetches = fetched_once((fetch for service in services.values() for fetch in service.fetches), nodes)
    fetches, copy_rounds = plan_copies(fetches, (node for node in nodes.values() if node.name not in rail_changes))

    parts: dict[str, Part] = {}
    context = Context(
        cluster=cluster,
        topology=topology,
        credentials=credentials,
        services={name: service.shown for name, service in services.items() if service.shown},
        changes=changes,
        fetches=fetches,
        rail_changes=rail_changes,
        depot_sha256=depot.sha256 if depot else None,
        check_mode=check_mode,
        outsiders=outsiders,
        left_out=left_out,
        parts=parts,
    )
    for component in COMPONENTS:
        with problems.collect(component.section.name if component.section else ""):
            part = component.plan(context)
            is_addon = component.phase == "addons"
            parts[component.name] = selection.postponed(part, component.name, waiting) if is_addon else part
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
    tried, upgraded = cluster.on_trial or "", occasion.focus if occasion.purpose == "upgrade" else ()
    public = public_plan(context, services, parts.values(), rollout, todo)
    if waiting:
        public["notices"].append(f"This run leaves out the changes to {listing(change.name for change in waiting)}.")
    return Plan(
        public=public,
        machines=topology.machines,
        components=parts,
        fetches=fetches,
        unknown_models=unknown_models,
        copy_rounds=copy_rounds,
        changes_rails=bool(rail_changes),
        rollout=rollout,
        authority=authority,
        fabric=describe_fabric(cluster, nodes, replicas, {host for host in todo if "rails" in todo[host]}, upgraded),
        depot=depot_work(depot, cluster, facts, fetches, images) if depot else None,
        trial=describe_trial(services[tried], changes[tried], facts) if tried in context.doors else None,
        awaits=_awaits(context, changes.values(), todo) | ({"config"} if unknown_models else set()),
        occasion=occasion,
        moves=list(absence.moves(topology)),
        unjudged=[host for host in facts if (host not in upgraded if upgraded else nodes[host].is_out)],
        tolerated=[] if upgraded else _undisturbed(changes.values(), facts),
        failures=[*failures, *filter(None, [absence.failure(cluster, topology)])],
    )


def _plan_services(
    cluster: Cluster, topology: Topology, credentials: Mapping[str, str], problems: Problems, names: Iterable[str]
) -> dict[str, PlannedService]:
    services = {}
    for name in names:
        with problems.collect():
            of_recipe = _check_recipe(name, cluster, topology.nodes)
            service = plan_service(name, cluster, topology, credentials)
            services[name] = replace(service, notices=[*of_recipe, *service.notices])
    return services


def _wanting_a_surge(services: Mapping[str, PlannedService], cluster: Cluster) -> dict[str, str]:
    """A Ray cluster's jobs cannot move to a second one, and `rackrail tune` has the operator's consent to outages."""
    return {
        name: replica
        for name, service in services.items()
        if service.replicas and service.change and cluster.endpoints[name].surge and name != cluster.on_trial
        if (replica := only_replica_to_restart(service.change))
    }


def _unhealthy(cluster: Cluster, facts: Mapping[str, Facts]) -> list[str]:
    """A run is refused if it would start an engine on one of them."""
    report = make_report(cluster, {host: {"facts": found} for host, found in facts.items()})
    return [host for host, checked in report["hosts"].items() if checked["status"] == "fail" or facts[host]["faults"]]


def _undisturbed(changes: Iterable[ServiceChange], facts: Mapping[str, Facts]) -> list[str]:
    """The nodes in service on which nothing is to start. One that is sick must not keep a key from being revoked."""
    turns = (turn for change in changes for turn in change.turns if turn.change >= Change.PROVE)
    starting = {host for turn in turns for host in turn.hosts}
    return [host for host, found in facts.items() if found["roster"]["stored"] and host not in starting]


def _untouched(service: PlannedService) -> PlannedService:
    return replace(service, change=None, fetches=(), unknown_models=(), replicas=(), notices=())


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
    due, strays = {name for names in todo.values() for name in names}, context.topology.strays
    awaited = {
        "machine": any(machine.todo for machine in context.topology.machines.values()),
        "storage": any(component.name in due for component in COMPONENTS if component.phase == "storage"),
        "engine": "engine" in due,
        "model": "model" in due,
        "gateway": context.gateway and not due.isdisjoint(("service", "authority")),
        "departure": context.rail_changes or "spare_addresses" in due or strays or any(one.vacates for one in changes),
    }
    return {name for name, is_awaited in awaited.items() if is_awaited}
