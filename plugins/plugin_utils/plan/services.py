"""The part of the plan for one service or Ray cluster: its node groups, what they must fetch, and how it changes."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial

from ..base.problems import Problems, listing
from ..contracts.plan import ChangePlan, RayClusterPlan, ServicePlan
from ..rollout.model import ServiceChange
from ..rollout.service import plan_change, unplaced
from ..serving import artifacts
from ..serving.artifacts import Present
from ..serving.door import door_notices, door_of
from ..serving.fetches import Fetch
from ..serving.named_files import named_paths
from ..serving.node_group import NodeGroup
from ..serving.ray_cluster import apps_work, plan_ray_cluster
from ..serving.replica import Replica
from ..serving.replicas import paired, plan_replicas
from ..settings.cluster import Cluster
from ..settings.ray_cluster import RayCluster
from ..topology.build import Topology
from .public import describe_change, describe_ray_cluster, describe_service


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
    fetches, unknown_models, notices = list[Fetch](), list[str](), list[str]()
    replicas, ray_group = list[Replica](), None
    is_placed = all(topology.of_pool(pool) for pool in cluster.pools(name))
    for pool in cluster.pools(name):
        wanted = cluster.services[pool]
        present = [(nodes[host], found) for host in cluster.service_hosts[pool] if (found := nodes[host].facts)]
        fetches += (of_pool := _fetches(pool, cluster, present, problems))
        if any(fetch.kind == "model" for fetch in of_pool) and _lacks_config(pool, cluster, present):
            unknown_models.append(cluster.model_path(pool))
        with problems.collect(cluster.setting_of(pool)):
            if is_placed and isinstance(wanted, RayCluster):
                ray_group = plan_ray_cluster(pool, wanted, cluster, nodes, topology.placements[pool])
            elif is_placed:
                planned, warnings = plan_replicas(pool, cluster, nodes, topology.of_pool(pool))
                replicas += planned
                notices += warnings
    problems.raise_any()
    service = PlannedService(fetches=fetches, unknown_models=unknown_models)
    if not is_placed:
        return replace(service, change=unplaced(name, cluster, facts))

    with problems.collect(cluster.setting_of(name)):
        groups: Sequence[NodeGroup] = [ray_group] if ray_group else (replicas := paired(replicas))
        door, shown_change = door_of(groups, cluster), ChangePlan()
        if facts:
            change = plan_change(groups, door, cluster, facts, credentials)
            change = replace(change, pending=list(dict.fromkeys(fetch.kind for fetch in fetches)))
            notices += change.notices
            is_certified_anew = bool(change.door and change.door.needs_certificate)
            notices += door_notices(name, groups, door, cluster, is_certified_anew=is_certified_anew)
            if ray_group and not (absent := [host for host in ray_group.placement.hosts if host not in facts]):
                change = replace(change, apps=apps_work(ray_group, cluster))
            elif ray_group and ray_group.service.apps and change.turns[0].hosts:
                notices.append(f"The applications of {name} stay as they are, since {listing(absent)} is left out.")
            service, shown_change = replace(service, change=change), describe_change(change, groups[0].name)
    problems.raise_any()
    service = replace(service, notices=notices)
    if ray_group:
        return replace(service, ray_cluster={**describe_ray_cluster(ray_group, door, cluster), **shown_change})
    return replace(service, shown={**describe_service(replicas, door, cluster), **shown_change}, replicas=replicas)


def _fetches(pool: str, cluster: Cluster, present: Present, problems: Problems) -> list[Fetch]:
    if not present:
        return []
    models = cluster.models(pool)
    finders = [partial(artifacts.engine_fetches, cluster.services[pool])]
    finders += [partial(artifacts.model_fetches, source, folder) for folder, source in models.items()]
    named = (path for folder, source in models.items() for path in named_paths(source, folder))
    finders += [partial(artifacts.named_fetches, path) for path in named]
    fetches = []
    for find in finders:
        with problems.collect(cluster.setting_of(pool)):
            fetches += find(present)
    return fetches


def _lacks_config(pool: str, cluster: Cluster, present: Present) -> bool:
    if cluster.services[pool].package != "vllm" or pool in cluster.model_configs:
        return False
    return not any(facts["models"][cluster.model_path(pool)]["config"] for __, facts in present)
