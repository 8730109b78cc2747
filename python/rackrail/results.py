"""What the API returns. These are plain dictionaries, the same that `--json` prints."""

from typing import Literal, NotRequired, TypedDict

from ansible_collections.rackrail.vllm.plugins.plugin_utils.checks.report import Report as HealthReport
from ansible_collections.rackrail.vllm.plugins.plugin_utils.diagnosis.findings import (
    Diagnosis as Diagnosis,  # noqa: PLC0414
)
from ansible_collections.rackrail.vllm.plugins.plugin_utils.fabric.report import (
    FabricReport as FabricReport,  # noqa: PLC0414
)


class Report(HealthReport):
    """`ok` covers the fabric too, where that was tested."""

    fabric: NotRequired[FabricReport]


class Rail(TypedDict):
    interface: str
    address: str
    mtu: int
    gateway: NotRequired[str]


class RdmaDevice(TypedDict):
    """`gpu` is the nearest GPU, as HIP or CUDA numbers them. InfiniBand needs no `interface`."""

    device: str
    interface: str | None
    gpu: int | None


class HostPlan(TypedDict):
    index: int
    provisional: bool
    cluster_address: str | None
    cluster_interface: str | None
    rails: list[Rail]
    rdma: list[RdmaDevice]
    gpu_vendor: str | None
    gpu_model: str | None
    gpu_count: int | None
    todo: NotRequired[list[str]]


class NodePlan(TypedDict):
    host: str
    node_rank: int
    ranks: list[int]
    data_ranks: list[int]
    gpus: list[int]
    argv: list[str]
    ray_argv: NotRequired[list[str]]
    env: dict[str, str]
    container_options: NotRequired[list[str]]


class Replica(TypedDict):
    name: str
    pool: Literal["prefill", "decode"] | None
    nodes: list[NodePlan]


class Layout(TypedDict):
    tensor: int
    pipeline: int
    data: int
    expert: bool


class Sizing(TypedDict):
    """For one GPU, each figure from the rank where it is worst. `unknown` says why some are None."""

    gpu: str | None
    memory_gib: float | None
    budget_gib: float | None
    weights_gib: float | None
    overhead_gib: float | None
    kv_gib: float | None
    kv_bytes_per_token: int | None
    kv_tokens: int | None
    max_model_len: int | None
    concurrency: float | None
    reasons: list[str]
    unknown: str | None
    unchecked: list[str]


class Fit(Sizing):
    """`fits` is None when nothing speaks against the layout, but something is unknown."""

    fits: bool | None
    layout: Layout
    nodes: int
    engine_version: str
    problems: list[str]
    warnings: list[str]
    alternatives: list[Layout]
    nodes_needed: int | None


class Engine(TypedDict):
    """`planned_for` is the release that the commands are spelt for, which is a guess while `version` is None."""

    image: str | None
    venv: str | None
    version: str | None
    planned_for: str


class Pool(TypedDict):
    executor: Literal["native", "ray", "ray_serve"]
    layout: Layout
    sizing: Sizing


class ServicePlan(Pool):
    """The last four keys need the nodes, so an offline plan lacks them.

    With `pools`, the service's own layout is the decode pool's. `router` is an argv, less its port and workers.
    `unpinned` is for a model from the hub whose `revision` is no commit.
    """

    model: str
    model_path: str
    engine: Engine
    privileged: bool
    trust_remote_code: bool
    unpinned: bool
    pools: dict[str, Pool]
    url: str
    doors: list[str]
    router: list[str] | None
    api_key_file: str | None
    certificate_file: str | None
    replicas: list[Replica]
    release: NotRequired[int | None]
    change: NotRequired[Literal["none", "start", "restart"]]
    reasons: NotRequired[list[str]]
    pending: NotRequired[list[str]]


class RayNode(TypedDict):
    host: str
    gpus: list[int]
    argv: list[str]
    env: dict[str, str]
    container_options: NotRequired[list[str]]


class RayEngine(TypedDict):
    image: str | None
    venv: str | None
    ray_version: str | None


class RayClusterPlan(TypedDict):
    """`apps` has each application's URL. The last four keys need the nodes, so an offline plan lacks them."""

    engine: RayEngine
    privileged: bool
    url: str
    doors: list[str]
    api_key_file: str | None
    certificate_file: str | None
    apps: dict[str, str]
    work_folder: str
    nodes: list[RayNode]
    release: NotRequired[int | None]
    change: NotRequired[Literal["none", "start", "restart"]]
    reasons: NotRequired[list[str]]
    pending: NotRequired[list[str]]


class WebUi(TypedDict):
    host: str
    url: str
    certificate_file: str | None
    admin_email: str
    password_file: str


class Monitoring(TypedDict):
    """`url` is Prometheus's. By default it is on the loopback address of `host`."""

    host: str
    url: str


class Plan(TypedDict):
    format: int
    hosts: dict[str, HostPlan]
    services: dict[str, ServicePlan]
    ray_clusters: dict[str, RayClusterPlan]
    notices: list[str]
    webui: NotRequired[WebUi]
    monitoring: NotRequired[Monitoring]


class Failure(TypedDict):
    """`time` is in seconds since 1970, by the clock of the node that saw it."""

    host: str
    text: str
    time: float


class Supervised(TypedDict):
    """`state` is waiting, starting, serving, draining, stopping, resting, failed, stopped, unreachable or unknown."""

    state: str
    detail: str
    release: int | None
    restarts: int
    last_failure: Failure | None


class NodeStatus(Supervised):
    host: str
    maintenance: bool


class ReplicaStatus(Supervised):
    """`drift` says which file on disk is no longer the release's own."""

    name: str
    drift: str | None
    healthy: bool
    hosts: list[str]
    nodes: list[NodeStatus]


class AppStatus(TypedDict):
    """`state` is Ray Serve's, in lower case, and `replicas` counts those of each deployment."""

    route: str
    state: str
    replicas: dict[str, int]


class ServiceStatus(TypedDict):
    """`healthy` means that every replica has just answered, or that a Ray cluster is whole and its `apps` run."""

    kind: Literal["vllm", "ray"]
    apps: NotRequired[dict[str, AppStatus]]
    healthy: bool
    detail: str
    url: str
    model: str
    hosts: list[str]
    doors: list[str]
    release: int | None
    api_key_file: str | None
    certificate_file: str | None
    replicas: list[ReplicaStatus]


class Status(TypedDict):
    services: dict[str, ServiceStatus]


class Endpoint(TypedDict):
    url: str
    model: str
    api_key_file: str | None
    certificate_file: str | None


class Outcome(TypedDict):
    """`changed` counts each host's changes, and `services` has the endpoints that this run has verified."""

    changed: dict[str, int]
    services: dict[str, Endpoint]
    notices: list[str]


class Gathered(TypedDict):
    folder: str
    images: list[str]
    models: list[str]
    notices: list[str]


class Export(TypedDict):
    files: list[str]
    notices: list[str]
