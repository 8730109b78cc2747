"""The plan's public format, which `rackrail plan --json` prints."""

from collections.abc import Mapping
from typing import Literal, NotRequired, TypedDict

from ...module_utils.contracts.gateway import Key, Route
from ...module_utils.contracts.proof import Terms
from ...module_utils.contracts.rail import Rail
from ...module_utils.contracts.release import Task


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


class RayNode(TypedDict):
    host: str
    gpus: list[int]
    argv: list[str]
    env: dict[str, str]
    container_options: NotRequired[list[str]]


class NodePlan(RayNode):
    node_rank: int
    ranks: list[int]
    data_ranks: list[int]
    ray_argv: NotRequired[list[str]]


class ReplicaPlan(TypedDict):
    name: str
    pool: str | None
    nodes: list[NodePlan]


class LayoutPlan(TypedDict):
    tensor: int
    pipeline: int
    data: int
    expert: bool


class MemoryFigures(TypedDict):
    """For one GPU, each figure from the rank where it is worst."""

    memory_gib: float | None
    budget_gib: float | None
    weights_gib: float | None
    overhead_gib: float | None
    kv_gib: float | None
    kv_bytes_per_token: int | None
    kv_tokens: int | None
    max_model_len: int | None
    concurrency: float | None


class Sizing(MemoryFigures):
    """`unknown` says why some figures are None."""

    gpu: str | None
    reasons: list[str]
    unknown: str | None
    unchecked: list[str]


class EnginePlan(TypedDict):
    """`planned_for` is the vLLM version that the commands are written for, which is a guess if `version` is None."""

    image: str | None
    venv: str | None
    version: str | None
    planned_for: str


class PoolPlan(TypedDict):
    executor: str
    layout: LayoutPlan
    sizing: Sizing


class Edit(TypedDict):
    """A flag has its dashes. None stands for a setting that is absent, and "" for a flag with no value."""

    setting: str
    before: str | None
    after: str | None


class ChangePlan(TypedDict, total=False):
    """These need the nodes, so an offline plan lacks them.

    `change` is about the engines. `updates` are what changes with no restart, and `downtime` what clients will notice.
    With a `refusal`, the run fails for this service and leaves its replicas as they are.
    """

    release: int | None
    change: Literal["none", "start", "restart"]
    reasons: list[str]
    pending: list[str]
    edits: list[Edit]
    updates: list[str]
    downtime: list[str]
    refusal: str | None


class EndpointPlan(ChangePlan):
    url: str
    doors: list[str]
    api_key_file: str | None
    certificate_file: str | None


class ServicePlan(PoolPlan, EndpointPlan):
    """With `pools`, the service's own layout is the decode pool's. `router` is an argv, less its port and workers.
    `unpinned` is for a model from the hub whose `revision` is no commit. `proof` is what a new release must show.
    """

    model: str
    model_path: str
    task: Task
    engine: EnginePlan
    privileged: bool
    trust_remote_code: bool
    unpinned: bool
    proof: Terms | None
    pools: dict[str, PoolPlan]
    router: list[str] | None
    replicas: list[ReplicaPlan]


class RayEngine(TypedDict):
    image: str | None
    venv: str | None
    ray_version: str | None


class RayClusterPlan(EndpointPlan):
    """`apps` has each application's URL."""

    engine: RayEngine
    privileged: bool
    apps: dict[str, str]
    work_folder: str
    nodes: list[RayNode]


class WebUiPlan(TypedDict):
    host: str
    url: str
    certificate_file: str | None
    admin_email: str
    password_file: str


class MonitoringPlan(TypedDict):
    """`url` is Prometheus's. By default it is on the loopback address of `host`."""

    host: str
    url: str


class GatewayPlan(TypedDict):
    """`url` is that of its first host. Each of `models` is a list of choices, and the first ready one is taken.

    `changes_on` are the hosts that have work for it, and is missing from an offline plan.
    """

    url: str
    hosts: list[str]
    key_files: dict[str, str]
    certificate_file: str | None
    models: dict[str, list[list[Route]]]
    keys: dict[str, Key]
    changes_on: NotRequired[list[str]]


class AddOns(TypedDict, total=False):
    gateway: GatewayPlan
    webui: WebUiPlan
    monitoring: MonitoringPlan


class PublicPlan(AddOns):
    format: int
    hosts: dict[str, HostPlan]
    services: dict[str, ServicePlan]
    ray_clusters: dict[str, RayClusterPlan]
    notices: list[str]


class TrialPlan(TypedDict):
    """For `rackrail tune` alone, and not public. `is_left_over` is for a trial that an earlier run left running."""

    service: str
    args: Mapping[str, object]
    layouts: list[LayoutPlan]
    is_left_over: bool
    hosts: list[str]
    moves_replicas: bool
    changes_door: bool
    replicas_are_auto: bool
