"""A node's ports on the fabric: each rail with its RDMA device and GPU, and InfiniBand that has no addresses."""

from collections.abc import Sequence
from dataclasses import dataclass
from ipaddress import IPv4Network

from ...module_utils.discovery import Facts
from ..contracts.plan import RdmaDevice
from ..settings.host import HostSettings
from .gpu_affinity import gpus_of
from .rails import PlannedRail, infiniband_devices


@dataclass(frozen=True)
class RdmaPort:
    rail: PlannedRail | None
    device: str | None = None
    gpu: int | None = None
    infiniband: bool = False

    def summary(self) -> RdmaDevice:
        return {"device": str(self.device), "interface": self.rail.interface if self.rail else None, "gpu": self.gpu}


def plan_ports(settings: HostSettings, rails: Sequence[PlannedRail], facts: Facts | None) -> list[RdmaPort]:
    if facts is None:
        return [RdmaPort(rail) for rail in rails]
    devices = {rail: facts["network"]["links"][rail.interface]["rdma_device"] for rail in rails}
    rail_of = {device: rail for rail, device in devices.items() if device}
    bare = [name for name in infiniband_devices(facts) if name not in rail_of and settings.rail_interfaces is None]
    gpus = gpus_of([*rail_of, *bare], facts)

    def port(device: str) -> RdmaPort:
        return RdmaPort(rail_of.get(device), device, gpus[device], facts["rdma"][device]["infiniband"])

    if bare and (not rails or any(port(device).infiniband for device in rail_of)):
        return [port(device) for device in gpus]
    return [port(device) if device else RdmaPort(rail) for rail, device in devices.items()]


def is_rail_only(settings: HostSettings, ports: Sequence[RdmaPort], facts: Facts | None) -> bool:
    """Whether a rail reaches only the same rail of other nodes. It follows from the routes, and the check proves it."""
    if settings.rail_only is not None:
        return settings.rail_only
    rails = [port.rail for port in ports if port.rail and not port.infiniband]
    if len({rail.address.network for rail in rails}) < 2 or any(rail.gateway for rail in rails):
        return False
    first, second = rails[:2]
    routes = facts["network"]["routes"] if facts and first.adopted else []
    reachable = (IPv4Network(route["destination"]) for route in routes if route["interface"] == first.interface)
    return not any(second.address.ip in destination for destination in reachable)
