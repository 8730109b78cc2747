"""What a Ray cluster's nodes run, and its applications as Serve's config has them."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from ...module_utils.ray_cluster.dashboard import runtime_env
from ..base.problems import Problems, refusal
from ..base.secrecy import shown_fields
from ..settings.cluster import Cluster
from ..settings.ray_cluster import App, RayCluster
from ..topology.nodes import Node
from ..topology.placement import Placement
from . import artifacts
from .node_group import Group, Port, group_environment, ray_argv
from .replicas import check_device_variables, check_ray_is_guarded, weakest_gpu


@dataclass(frozen=True, kw_only=True)
class RayGroup(Group):
    service: RayCluster

    @property
    def storage(self) -> str:
        return self.nodes[self.placement.head].settings.storage_path

    @property
    def work_folder(self) -> str:
        """For checkpoints and results. It outlives the cluster."""
        return f"{self.storage.rstrip('/')}/ray/{self.name}"

    def argv(self, host: str) -> list[str]:
        # Jobs and Serve are reached through the dashboard, and that through SSH alone.
        dashboard = {"include-dashboard": "true", "dashboard-host": "127.0.0.1"}
        return ray_argv(self, host, {**dashboard, "dashboard-port": self.port(Port.RAY_DASHBOARD)})

    def environment(self, host: str) -> dict[str, str]:
        folders = {"RACKRAIL_MODELS": f"{self.storage.rstrip('/')}/models", "RACKRAIL_WORK": self.work_folder}
        # Ray would repeat a failure of pip for ten minutes, even once its cause is mended.
        retry = {"BAD_RUNTIME_ENV_CACHE_TTL_SECONDS": "5"}
        return group_environment(self, host, {**folders, **retry, **self.service.env})


def plan_ray_cluster(
    name: str, wanted: RayCluster, cluster: Cluster, nodes: Mapping[str, Node], placement: Placement
) -> RayGroup:
    own = [nodes[host] for host in placement.hosts]
    report = artifacts.engine_report(wanted, [(node, node.facts) for node in own if node.facts])
    group = RayGroup(name=name, service=wanted, placement=placement, nodes=nodes, report=report, executor="ray")
    problems = Problems()
    with problems.collect():
        weakest_gpu(own)
    check_device_variables(
        wanted, own, problems, is_shared=any(len(cluster.services_on(host)) > 1 for host in placement.hosts)
    )
    with problems.collect():
        if report and report["ray"] is None:
            raise refusal(f"{wanted.engine.name} has no Ray", "Use an image with Ray, such as rocm/ray.", "engine")
        check_ray_is_guarded(group, own)
    problems.raise_any()
    return group


def apps_work(group: RayGroup, cluster: Cluster) -> dict[str, Any]:
    """The ray_apps role's variables. The role gets the secrets in them from the service_secrets filter."""
    apps = group.service.apps
    return {
        "head": group.placement.head,
        "hosts": group.placement.hosts,
        "folders": {name: str(cluster.local_path(app.folder).absolute()) for name, app in apps.items() if app.folder},
        **shown_fields(applications_of(apps)),
    }


def applications_of(apps: Mapping[str, App]) -> dict[str, Any]:
    return {
        "applications": [application(name, app) for name, app in apps.items()],
        "health": {
            name: dict(vars(app.health), expect=list(app.health.expect)) for name, app in apps.items() if app.health
        },
    }


def application(name: str, app: App) -> dict[str, Any]:
    """One entry of Serve's `applications`, less its code, whose address follows from its content."""
    return {
        "name": name,
        "route_prefix": app.route,
        "import_path": app.import_path,
        "args": dict(app.args),
        "runtime_env": runtime_env(app.requirements, app.env),
        "deployments": [{**options, "name": deployment} for deployment, options in app.deployments.items()],
    }
