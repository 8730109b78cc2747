"""The fabric as the tests see it. The plan carries it as plain data."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Any

Job = dict[str, Any]
Round = dict[str, Job]
Measured = Mapping[str, list[dict[str, Any]]]

LIGHT_TESTS = ("ports", "packets", "cross_rail", "tcp")


@dataclass(frozen=True)
class Port:
    """Rails count from 0. With no rail, it is the NIC of a cluster address that lies on none."""

    host: str
    rail: int | None
    interface: str | None
    address: str | None
    mtu: int | None = None
    device: str | None = None
    driver: str | None = None
    gpu: int | None = None
    infiniband: bool = False

    def record(self) -> dict[str, Any]:
        """dataclasses.asdict is many times slower, and a mesh of 256 nodes has half a million of these."""
        return dict(vars(self))

    def __str__(self) -> str:
        device = f" ({self.device})" if self.device and self.interface else ""
        return f"{self.host} {self.interface or self.device or self.address}{device}"


@dataclass(frozen=True)
class FabricNode:
    """`is_busy` means that an engine runs. `gid_indexes` are those that the user has fixed, by variable.

    `unaddressed` are the NICs, by RDMA device, that would be rails if they had an address.
    """

    name: str
    address: str
    interface: str | None
    ports: list[Port]
    unaddressed: dict[str, str]
    tests: list[str]
    is_busy: bool
    beside_engines: bool
    rails_are_new: bool
    rail_only: bool
    gid_indexes: dict[str, str]
    has_gpus: bool
    perftest: dict[str, Any]
    floor: float
    evenness: float
    timeout: int

    @property
    def cluster_port(self) -> Port:
        return Port(self.name, None, self.interface, self.address)


@dataclass(frozen=True)
class SpanningReplica:
    """One that spans nodes. `nodes` has each one's container options and variables, the head first."""

    name: str
    is_new: bool
    image: str | None
    venv: str | None
    backend: str
    gpus: int
    ports: dict[str, int]
    mori_test: str | None
    mori_reference: dict[str, Any] | None
    nodes: list[dict[str, Any]]

    @property
    def hosts(self) -> list[str]:
        return [node["host"] for node in self.nodes]


@dataclass(frozen=True)
class FabricPlan:
    members: list[FabricNode]
    replicas: list[SpanningReplica]
    mesh: bool


@dataclass(frozen=True)
class Fabric:
    members: dict[str, FabricNode]
    replicas: list[SpanningReplica]
    mesh: bool
    requested: bool

    @classmethod
    def read(cls, described: Mapping[str, Any], hosts: Collection[str], *, requested: bool) -> Fabric:
        members = [
            FabricNode(**own | {"ports": [Port(**port) for port in own["ports"]]})
            for own in described["members"]
            if own["name"] in hosts
        ]
        replicas = [SpanningReplica(**own) for own in described["replicas"]]
        due = [own for own in replicas if (requested or own.is_new) and all(host in hosts for host in own.hosts)]
        return cls({member.name: member for member in members}, due, described["mesh"], requested)

    def taking(self, test: str) -> list[FabricNode]:
        held_back = set(self.held_back(test))
        return [member for member in self._wanting(test) if member.name not in held_back]

    def held_back(self, test: str) -> list[str]:
        """A heavy test would take GPU memory and bandwidth from a live engine."""
        heavy = [] if test in LIGHT_TESTS else self._wanting(test)
        return [member.name for member in heavy if member.is_busy and not member.beside_engines]

    def _wanting(self, test: str) -> list[FabricNode]:
        is_due = test in LIGHT_TESTS or self.requested or self.replicas
        return [member for member in self.members.values() if is_due and test in member.tests]

    def port(self, host: str, rail: int | None) -> Port:
        member = self.members[host]
        return member.cluster_port if rail is None else next(port for port in member.ports if port.rail == rail)
