"""Judging each port by what its own node says of it."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from statistics import multimode
from typing import TypeVar

from ...module_utils.hardware.rdma import FULL_MTU, LEAST_FULL_LINK_MTU, roce_mtu
from ...module_utils.probes.packets import PortState
from .model import EARLY_MORI, Fabric, FabricNode, Port
from .report import FabricReport, Finding, conclude, finding, omit, result_of

Number = TypeVar("Number", int, float)
_DEPLOY = "`rackrail deploy --tags fabric` sets the rails"


def judge_ports(fabric: Fabric, report: FabricReport, readings: Mapping[Port, PortState]) -> set[Port]:
    """Return the ports that cannot carry traffic, so that their partners are not blamed."""
    for port, reading in readings.items():
        result = result_of(report, port)
        result["rate_gbps"], result["gid_index"] = reading["rate_gbps"], reading["gids"].get(port.address or "")
        result["rdma_mtu"] = _rdma_mtu(port, reading)
    members = fabric.taking("ports")
    ports = {port: readings[port] for member in members for port in member.ports}
    faults = {
        port: fault for port, reading in ports.items() if (fault := _fault(fabric.members[port.host], port, reading))
    }
    findings = [finding("ports", [port], *fault) for port, fault in faults.items()]
    findings += _oddities({port: reading for port, reading in ports.items() if port not in faults})
    findings += _missing_rails(members)
    if ports:
        with_rdma = sum(1 for port in ports if port.device)
        conclude(report, "ports", findings, f"{len(ports)} ports, {with_rdma} with RDMA", (p.host for p in ports))
    elif members:
        omit(report, "ports", "not_applicable", "the nodes have no rails", findings)
    return set(faults)


def _missing_rails(members: Sequence[FabricNode]) -> list[Finding]:
    """A NIC that the provider configures loses its address when its link drops, and is then not found as a rail."""
    usual = max(multimode(len(member.ports) for member in members), default=0)
    short = [member for member in members if len(member.ports) < usual or not member.ports]
    bare = [
        Port(member.name, None, nic, None, device=device)
        for member in short
        for device, nic in member.unaddressed.items()
    ]
    findings = []
    if bare:
        fix = "check its cable and switch port, or name the rails in rackrail_rail_interfaces"
        findings.append(
            finding("ports", bare, "has no IPv4 address, so it is not used as a rail", fix, warns=not usual)
        )
    if hosts := [member.name for member in short if member.ports and not member.unaddressed]:
        what, fix = f"has fewer rails than the {usual} of its peers", "compare `rdma link` and `lspci` with theirs"
        findings.append(finding("ports", hosts, what, fix, warns=True))
    return findings


def _fault(member: FabricNode, port: Port, reading: PortState) -> tuple[str, str] | None:
    if (port.interface and reading["link"] == "absent") or (port.device and reading["state"] is None):
        return "has vanished", "look for its driver in `dmesg`"
    if reading["link"] == "dark":
        return "has no link", "check its cable, both transceivers and the switch port"
    if reading["link"] == "down":
        return "is switched off", _DEPLOY
    if port.address and port.address not in reading["addresses"]:
        return f"lacks its address {port.address}", _DEPLOY
    if reading["mtu"] != port.mtu:
        return f"has MTU {reading['mtu']}, not {port.mtu}", _DEPLOY
    if port.device and reading["state"] != "ACTIVE":
        fix = "start a subnet manager" if reading["state"] == "INIT" else "check its cable and the switch port"
        return f"is {reading['state']}, not ACTIVE", fix
    if not port.device or port.infiniband:
        return None
    if port.address not in reading["gids"]:
        return f"has no RoCE v2 GID for {port.address}", "check that RoCE is enabled on the NIC"
    for variable, index in member.gid_indexes.items():
        if index not in ("-1", *map(str, reading["gids"].values())):
            what = f"has its IPv4 RoCE v2 GID at index {reading['gids'][str(port.address)]}, but {variable} is {index}"
            free_it = "remove the NIC's other addresses and reboot, or use a newer engine"
            return (
                what,
                free_it if variable == EARLY_MORI else "leave the variable out, and the library finds the index",
            )
    return None


def _rdma_mtu(port: Port, reading: PortState) -> int | None:
    """On InfiniBand it is the subnet manager's choice, which sysfs does not show."""
    return roce_mtu(reading["mtu"]) if port.device and reading["mtu"] and not port.infiniband else None


def _oddities(readings: Mapping[Port, PortState]) -> list[Finding]:
    mtus = {port: mtu for port, reading in readings.items() if (mtu := _rdma_mtu(port, reading))}
    rates = {port: reading["rate_gbps"] for port, reading in readings.items() if reading["rate_gbps"]}
    usual_mtu, usual_rate = _usual_by_rail(mtus), _usual_by_rail(rates)
    raise_mtu = f"give the rail and its switch ports an MTU of {LEAST_FULL_LINK_MTU} or more"
    findings, small = [], defaultdict(list)
    for port, mtu in mtus.items():
        if mtu < usual_mtu[port.rail]:
            what = f"has RDMA MTU {mtu}, and its peers {usual_mtu[port.rail]}"
            findings.append(finding("ports", [port], what, raise_mtu))
        elif mtu < FULL_MTU:
            small[mtu].append(port)
    for mtu, ports in small.items():
        findings.append(finding("ports", ports, f"has RDMA MTU {mtu}, not {FULL_MTU}", raise_mtu, warns=True))
    for port, rate in rates.items():
        if rate < usual_rate[port.rail]:
            what = f"runs at {rate:g} Gb/s, and its peers at {usual_rate[port.rail]:g}"
            findings.append(finding("ports", [port], what, "check its cable and the switch port's speed", warns=True))
    return findings


def _usual_by_rail(values: Mapping[Port, Number]) -> dict[int | None, Number]:
    rails = {port.rail for port in values}
    return {rail: max(multimode(value for port, value in values.items() if port.rail == rail)) for rail in rails}
