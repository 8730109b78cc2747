"""What the `status` module returns for a node."""

from __future__ import annotations

from typing import Literal, TypedDict

from ..contracts.capacity import Capacity
from ..contracts.gateway import Gateway
from ..contracts.maintenance import Maintenance
from ..contracts.membership import StoredMap
from ..contracts.proof import Summary
from ..contracts.release import Task, Update
from ..contracts.roster import Entry
from ..supervision.state import State
from .faults import Faults


class ReplicaHealth(TypedDict):
    healthy: bool
    detail: str


class AppReport(TypedDict):
    route: str
    state: str
    replicas: dict[str, int]


class Runs(TypedDict):
    """`engine` is an image or a venv. `revision` is the commit of a model from the hub."""

    engine: str
    model_path: str | None
    revision: str | None


class Load(TypedDict):
    """Requests, on all ranks together. `kv_cache` is the fraction in use on the fullest."""

    running: int
    waiting: int
    kv_cache: float


class GpuReport(TypedDict):
    """`number` is the runtime's. A figure is None where the driver does not tell."""

    number: int
    pci: str
    busy_percent: int | None
    memory_used_gib: float | None
    memory_gib: float | None
    temperature: int | None


class _OnceProven(TypedDict, total=False):
    release: int
    model: str
    edition: str
    kind: Literal["vllm", "ray"]
    task: Task
    adapters: list[str]
    drift: str | None
    proof: Summary
    capacity: Capacity
    estimate: Capacity | None
    apps: dict[str, AppReport]
    runs: Runs
    gpus: list[int]
    load: Load


class ReplicaReport(_OnceProven):
    """`hosts` is empty until a release is proven. Only a head that was asked has `health`."""

    service: str
    running: bool
    current: int | None
    supervisor: State | None
    update: Update | None
    hosts: list[str]
    health: ReplicaHealth | None
    is_behind: bool


class DoorSummary(TypedDict, total=False):
    door_hosts: list[str] | None
    port: int
    keyed: bool
    tls: bool


class DoorReport(DoorSummary):
    """`is_issued` if its certificate is from the cluster's own authority. `key` is a digest."""

    is_open: bool
    is_issued: bool
    key: str | None


class NodeReport(TypedDict, total=False):
    """A node that could not be asked has only Ansible's `msg`."""

    services: dict[str, ReplicaReport]
    doors: dict[str, DoorReport | None]
    gateway: Gateway | None
    gateway_fault: str | None
    firewall_is_missing: bool
    maintenance: bool
    maintenance_record: Maintenance | None
    is_being_upgraded: bool
    behind: list[str]
    is_unsure: bool
    entries: dict[str, Entry]
    faults: Faults
    gpus: list[GpuReport]
    hostname: str
    membership: StoredMap | None
    msg: str
