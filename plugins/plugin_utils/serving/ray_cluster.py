"""What a Ray cluster's nodes run, and its applications as Serve's config has them."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, TypedDict

from ...module_utils.contracts.release import Probe, RaySpec, ReleaseSpec
from ...module_utils.discovery import Facts
from ...module_utils.ray_cluster.dashboard import runtime_env
from ..base.problems import Problems, refusal
from ..base.secrecy import shown_fields
from ..engines.vllm.workload import DEFAULT_UTILIZATION
from ..settings.cluster import Cluster
from ..settings.ray_cluster import App, RayCluster
from ..topology.demands import engine_report, weakest_gpu
from ..topology.nodes import Node
from ..topology.placement import Placement
from .containers import bind_mount
from .node_group import NodeGroup, PortOffset, group_environment, ray_argv
from .release_spec import plain_variables, probe_of, ray_spec, release_spec
from .replicas import check_device_variables, check_ray_is_guarded


@dataclass(frozen=True, kw_only=True)
class RayGroup(NodeGroup):
    service: RayCluster

    @property
    def storage(self) -> str:
        return self.nodes[self.placement.head].settings.storage_path

    @property
    def work_folder(self) -> str:
        """For checkpoints and results. It outlives the cluster."""
        return f"{self.storage.rstrip('/')}/ray/{self.name}"

    @property
    def folders(self) -> list[str]:
        return [self.work_folder]

    @property
    def routes(self) -> list[str]:
        return sorted(app.route for app in self.service.apps.values())

    def argv(self, host: str) -> list[str]:
        # Jobs and Serve are managed through the dashboard, which can be reached only by SSH.
        dashboard = {"include-dashboard": "true", "dashboard-host": "127.0.0.1"}
        return ray_argv(self, host, {**dashboard, "dashboard-port": self.port(PortOffset.RAY_DASHBOARD)})

    def environment(self, host: str) -> dict[str, str]:
        folders = {"RACKRAIL_MODELS": f"{self.storage.rstrip('/')}/models", "RACKRAIL_WORK": self.work_folder}
        # Ray would repeat a failure of pip for ten minutes, even once its cause is mended.
        retry = {"BAD_RUNTIME_ENV_CACHE_TTL_SECONDS": "5"}
        return group_environment(self, host, {**folders, **retry, **self.service.env})

    def spec(self, host: str, facts: Facts) -> ReleaseSpec:
        """Neither its models nor its applications are part of it, so a change to them ends no job."""
        extra = (path for path in self.service.engine.mounts if path != self.storage)
        mounts = [bind_mount(self.storage, writable=True), *map(bind_mount, extra)]
        ray: RaySpec = {**ray_spec(self, self.argv(host)), "dashboard_port": self.port(PortOffset.RAY_DASHBOARD)}
        return release_spec(
            self, host, facts, folder=self.work_folder, mounts=mounts, ray=ray, memory_fraction=DEFAULT_UTILIZATION
        )

    def probe(self) -> Probe:
        probe = probe_of(self, self.name, [self.service.engine.name, plain_variables(self.service)])
        return {**probe, "ray": {"dashboard_port": self.port(PortOffset.RAY_DASHBOARD), "gpus": self.gpu_count}}


def plan_ray_cluster(
    name: str, wanted: RayCluster, cluster: Cluster, nodes: Mapping[str, Node], placement: Placement
) -> RayGroup:
    members = [nodes[host] for host in placement.hosts]
    report = engine_report(wanted, members)
    group = RayGroup(name=name, service=wanted, placement=placement, nodes=nodes, report=report, executor="ray")
    problems = Problems()
    with problems.collect():
        weakest_gpu(members)
    check_device_variables(
        wanted, members, problems, is_shared=any(len(cluster.services_on(host)) > 1 for host in placement.hosts)
    )
    with problems.collect():
        if report and report["ray"] is None:
            raise refusal(f"{wanted.engine.name} has no Ray", "Use an image with Ray, such as rocm/ray.", "engine")
        check_ray_is_guarded(group, members)
    problems.raise_any()
    return group


class HealthRequest(TypedDict):
    path: str
    body: Mapping[str, Any] | None
    expect: list[str]


class Applications(TypedDict):
    """`applications` is in Serve's format, with the user's options in it."""

    applications: list[dict[str, Any]]
    health: dict[str, HealthRequest]


class AppsWork(Applications):
    """The ray_apps role's variables. The role gets the secrets in them from the service_secrets filter."""

    head: str
    folders: dict[str, str]


def apps_work(group: RayGroup, cluster: Cluster) -> AppsWork:
    folders = {name: str(cluster.local_path(given).absolute()) for name, given in group.service.app_folders.items()}
    applications: Applications = shown_fields(applications_of(group.service.apps))
    return {"head": group.placement.head, "folders": folders, **applications}


def applications_of(apps: Mapping[str, App]) -> Applications:
    return {
        "applications": [application(name, app) for name, app in apps.items()],
        "health": {
            name: {"path": app.health.path, "body": app.health.body, "expect": list(app.health.expect)}
            for name, app in apps.items()
            if app.health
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
