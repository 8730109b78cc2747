"""The public format of what `status`, `usage`, `history` and `prune` print with --json."""

from typing import Literal, NotRequired, TypedDict

from ...module_utils.contracts.capacity import Capacity
from ...module_utils.contracts.gateway import UsageRow
from ...module_utils.contracts.proof import Summary
from ...module_utils.contracts.release import Task
from ...module_utils.service.faults import Fault
from ...module_utils.service.node_report import GpuReport, Load, Runs

Condition = Literal["healthy", "degraded", "down", "parked"]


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
    gpus: list[GpuReport]


class Machine(TypedDict):
    """`state` is in service, drained or unreachable, and `reason` says why. `behind` has missed a change."""

    state: str
    reason: str
    replicas: list[str]
    behind: list[str]
    faults: list[Fault]
    gpus: list[GpuReport]


class Memory(TypedDict):
    """What the engine said at its latest start, and what the plan had expected of that release."""

    engine: Capacity
    estimate: Capacity | None


class ReplicaStatus(Supervised):
    """`drift` says which file on disk is no longer the release's own. `proof` is None if it has had no deep proof."""

    name: str
    proof: Summary | None
    memory: Memory | None
    drift: str | None
    runs: Runs | None
    load: Load | None
    healthy: bool
    hosts: list[str]
    nodes: list[NodeStatus]


class AppStatus(TypedDict):
    """`state` is Ray Serve's, in lower case, and `replicas` counts those of each deployment."""

    route: str
    state: str
    replicas: dict[str, int]


class ServiceStatus(TypedDict):
    """`healthy` means that every replica has just answered, or that a Ray cluster is whole and its `apps` run.

    `task` is None for a Ray cluster, and until a release has been proved. One that is `parked` has no replicas.
    It is `degraded` while it answers, but not with all of its replicas and doors.
    """

    kind: Literal["vllm", "ray"]
    task: Task | None
    adapters: list[str]
    apps: NotRequired[dict[str, AppStatus]]
    parked: bool
    condition: Condition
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


class GatewayStatus(TypedDict):
    """`healthy` means that each of its hosts takes requests, and reaches a service. `models` are by key."""

    condition: Literal["healthy", "degraded", "down"]
    healthy: bool
    detail: str
    url: str
    hosts: list[str]
    key_files: dict[str, str]
    models: dict[str, list[str]]
    certificate_file: str | None


class Status(TypedDict):
    services: dict[str, ServiceStatus]
    nodes: dict[str, Machine]
    gateway: NotRequired[GatewayStatus]


class Usage(TypedDict):
    """`missing` says why each host whose usage is not in the sum could not be asked."""

    usage: list[UsageRow]
    missing: dict[str, str]


class HistoryEvent(TypedDict):
    """`time` is in seconds since 1970. `who` is a run's user and machine, or the node itself."""

    time: float
    who: str
    kind: str
    subject: str
    text: str
    hosts: list[str]


class History(TypedDict):
    """The oldest event comes first. `missing` says why each host whose events are lacking could not be asked."""

    events: list[HistoryEvent]
    missing: dict[str, str]


class Unneeded(TypedDict):
    """An image, a model or a cache that no kept release needs. `kept` says why it is not removed all the same."""

    host: str
    kind: Literal["image", "model", "cache"]
    name: str
    id: str
    bytes: int
    kept: str | None


class Pruned(TypedDict):
    """`missing` says why a node could not be asked. That is no failure for those that are `drained`."""

    removed: bool
    items: list[Unneeded]
    missing: dict[str, str]
    drained: list[str]
