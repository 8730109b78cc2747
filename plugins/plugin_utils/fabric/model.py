"""The fabric as the tests see it. The plan carries it as plain data."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Any, TypedDict

from ...module_utils.probes.jobs import Perftest, PortRecord

LIGHT_TESTS = ("ports", "packets", "cross_rail", "tcp")
EARLY_MORI = "the index that is built into the engine's MoRI"


@dataclass(frozen=True)
class Port:
    """Rails count from 0. `rail` is None for the NIC of a cluster address that is not on a rail."""

    host: str
    rail: int | None
    interface: str | None
    address: str | None
    mtu: int | None = None
    device: str | None = None
    driver: str | None = None
    gpu: int | None = None
    infiniband: bool = False

    def record(self) -> PortRecord:
        return {
            "rail": self.rail,
            "interface": self.interface or "",
            "address": self.address or "",
            "device": self.device or "",
            "gpu": self.gpu,
            "infiniband": self.infiniband,
        }

    def __str__(self) -> str:
        device = f" ({self.device})" if self.device and self.interface else ""
        return f"{self.host} {self.interface or self.device or self.address}{device}"


@dataclass(frozen=True)
class FabricNode:
    """`is_busy` means that an engine runs. `gid_indexes` are those that are fixed, by their variable or `EARLY_MORI`.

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
    perftest: Perftest
    floor: float
    evenness: float
    timeout: int

    @property
    def cluster_port(self) -> Port:
        return Port(self.name, None, self.interface, self.address)


class EngineNode(TypedDict):
    host: str
    options: list[str]
    env: dict[str, str]


@dataclass(frozen=True)
class SpanningReplica:
    """A replica that spans nodes, the head first. `mori_reference` is a row of data/fabric.yml."""

    name: str
    is_new: bool
    image: str | None
    venv: str | None
    backend: str
    gpus: int
    ports: dict[str, int]
    mori_test: str | None
    mori_reference: dict[str, Any] | None
    nodes: list[EngineNode]

    @property
    def hosts(self) -> list[str]:
        return [node["host"] for node in self.nodes]


@dataclass(frozen=True)
class FabricPlan:
    """The members that are `out` of service are tested only on request."""

    members: list[FabricNode]
    replicas: list[SpanningReplica]
    mesh: bool
    out: list[str]


@dataclass(frozen=True)
class Fabric:
    members: dict[str, FabricNode]
    replicas: list[SpanningReplica]
    mesh: bool
    requested: bool

    @classmethod
    def read(cls, described: Mapping[str, Any], hosts: Collection[str], *, requested: bool) -> Fabric:
        """From the `FabricPlan` as Ansible hands it back, for the hosts that are still in the play."""
        hosts = set(hosts) - set(() if requested else described["out"])
        members = [
            FabricNode(**member | {"ports": [Port(**port) for port in member["ports"]]})
            for member in described["members"]
            if member["name"] in hosts
        ]
        replicas = [SpanningReplica(**replica) for replica in described["replicas"]]
        due = [
            replica
            for replica in replicas
            if (requested or replica.is_new) and all(host in hosts for host in replica.hosts)
        ]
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
