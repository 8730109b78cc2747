"""The part of the plan for one service or Ray cluster: its node groups, what they must fetch, and how it changes."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial

from ..base.problems import Problems, Refusal, listing
from ..contracts.plan import ChangePlan, RayClusterPlan, ServicePlan
from ..rollout.model import ServiceChange
from ..rollout.service import parked, plan_change, unplaced
from ..serving import artifacts
from ..serving.artifacts import Present
from ..serving.door import door_notices, door_of
from ..serving.fetches import Fetch
from ..serving.named_files import found_paths, is_visible, named_paths, screened
from ..serving.node_group import NodeGroup
from ..serving.pools import paired
from ..serving.ray_cluster import RayGroup, apps_work, plan_ray_cluster
from ..serving.replica import Replica
from ..serving.replicas import plan_replicas
from ..serving.weight_sets import weights_in
from ..settings.cluster import Cluster
from ..settings.ray_cluster import RayCluster
from ..settings.service import Service
from ..topology.build import Topology
from .public import describe_change, describe_parked, describe_ray_cluster, describe_service


@dataclass(frozen=True, kw_only=True)
class PlannedService:
    """It is `shown` as a service or as a `ray_cluster`, or not at all if --limit leaves it unplaced.

    `unknown_models` are the folders of which no config.json has been seen. An offline plan has no `change`.
    """

    shown: ServicePlan | None = None
    ray_cluster: RayClusterPlan | None = None
    replicas: Sequence[Replica] = ()
    fetches: Sequence[Fetch] = ()
    unknown_models: Sequence[str] = ()
    change: ServiceChange | None = None
    notices: Sequence[str] = ()


def plan_service(name: str, cluster: Cluster, topology: Topology, credentials: Mapping[str, str]) -> PlannedService:
    nodes, facts, problems = topology.nodes, topology.facts, Problems()
    if cluster.is_parked(name):
        return PlannedService(
            shown=describe_parked(name, cluster), change=parked(name, cluster, topology) if facts else None
        )
    fetches, unknown_models, notices, groups = list[Fetch](), list[str](), list[str](), list[NodeGroup]()
    is_placed = all(topology.of_pool(pool) for pool in cluster.pools(name))
    for pool in cluster.pools(name):
        present = [(nodes[host], found) for host in cluster.service_hosts[pool] if (found := nodes[host].facts)]
        fetches += (of_pool := _fetches(pool, cluster, present, problems))
        if any(fetch.kind == "model" for fetch in of_pool) and _lacks_config(pool, cluster, present):
            unknown_models.append(cluster.model_path(pool))
        if is_placed:
            with problems.collect(cluster.setting_of(pool)):
                planned, warnings = _node_groups(pool, cluster, topology)
                groups += planned
                notices += warnings
    problems.raise_any()
    if not is_placed:
        return PlannedService(fetches=fetches, unknown_models=unknown_models, change=unplaced(name, cluster, facts))

    with problems.collect(cluster.setting_of(name)):
        replicas = [group for group in groups if isinstance(group, Replica)]
        if replicas:
            replicas = paired(replicas)
            groups = list(replicas)
        surge = replicas[0].copy_at(*topology.surges[name]) if name in topology.surges else None
        door, change, shown_change = door_of(groups, cluster), None, ChangePlan()
        if facts:
            change = plan_change(groups, door, cluster, topology, credentials, surge)
            change = replace(change, pending=list(dict.fromkeys(fetch.kind for fetch in fetches)))
            is_certified_anew = bool(change.door and change.door.needs_certificate)
            notices += change.notices + door_notices(name, groups, door, cluster, is_certified_anew=is_certified_anew)
            shown_change = describe_change(change, groups[0].name)
    problems.raise_any()
    service = PlannedService(fetches=fetches, unknown_models=unknown_models, change=change, notices=notices)
    if isinstance(group := groups[0], RayGroup):
        service = replace(service, ray_cluster={**describe_ray_cluster(group, door, cluster), **shown_change})
        return _with_apps(service, group, cluster, facts)
    return replace(
        service,
        shown={**describe_service(replicas, door, cluster, topology.occasion.down), **shown_change},
        replicas=[*replicas, surge] if surge else replicas,
    )


def _node_groups(pool: str, cluster: Cluster, topology: Topology) -> tuple[Sequence[NodeGroup], list[str]]:
    """A pool's replicas or the one Ray cluster, and notices about them."""
    if isinstance(wanted := cluster.services[pool], RayCluster):
        return [plan_ray_cluster(pool, wanted, cluster, topology.nodes, topology.placements[pool])], []
    return plan_replicas(pool, cluster, topology)


def _with_apps(service: PlannedService, group: RayGroup, cluster: Cluster, seen: Collection[str]) -> PlannedService:
    absent = [host for host in group.placement.hosts if host not in seen]
    if service.change and not absent:
        return replace(service, change=replace(service.change, apps=apps_work(group, cluster)))
    if service.change and group.service.apps and service.change.turns[0].hosts:
        notice = f"The applications of {group.name} stay as they are, since {listing(absent)} is left out."
        return replace(service, notices=[*service.notices, notice])
    return service


def _fetches(pool: str, cluster: Cluster, present: Present, problems: Problems) -> list[Fetch]:
    if not present:
        return []
    models = cluster.models(pool)
    adapters = {companion.model: companion.adapter for companion in cluster.services[pool].companions}
    finders = [partial(artifacts.engine_fetches, cluster.services[pool])]
    finders += [
        partial(artifacts.model_fetches, source, folder, weights_in(cluster, folder), adapters.get(source.model))
        for folder, source in models.items()
    ]
    service, facts = cluster.services[pool], [found for __, found in present]
    # A path on the share is not inside the image, even while the share has yet to be mounted.
    shared = (path for path in named_paths(service, models) if is_visible(path, [cluster.storage_path(pool)]))
    finders += [
        partial(_named_fetches, service, path) for path in sorted({*found_paths(service, models, facts), *shared})
    ]
    fetches = []
    for find in finders:
        with problems.collect(cluster.setting_of(pool)):
            fetches += find(present)
    return fetches


def _named_fetches(service: Service, path: str, present: Present) -> list[Fetch]:
    try:
        return artifacts.named_fetches(path, present)
    except Refusal as refused:
        hidden = (replace(problem, what=screened(problem.what, service) or "") for problem in refused.problems)
        raise Refusal(*hidden) from None


def _lacks_config(pool: str, cluster: Cluster, present: Present) -> bool:
    if cluster.services[pool].package != "vllm" or pool in cluster.model_configs:
        return False
    return not any(facts["models"][cluster.model_path(pool)]["config"] for __, facts in present)
