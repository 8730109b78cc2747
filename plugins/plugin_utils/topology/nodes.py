"""The hosts' plan: each node's index, rails, cluster address and GPUs."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from ipaddress import IPv4Address

from ...module_utils.contracts.membership import Member
from ...module_utils.contracts.rail import Rail
from ...module_utils.discovery import Facts
from ...module_utils.network.rails import differences, files_for
from ..base.addressing import assign_indexes, free_run
from ..base.problems import Problems, fault, listing, refusal
from ..contracts.plan import HostPlan
from ..hardware.gpus import GpuKind, discovered_gpu
from ..settings.cluster import Cluster
from ..settings.host import HostSettings
from .membership import Membership
from .rails import PlannedRail, interface_with, management_interface, plan_rails
from .rdma_ports import RdmaPort, is_rail_only, plan_ports

_UNKNOWN = Member(index=0, hostname=None, cluster_address=None, cluster_interface=None, addresses=[], gpu_count=None)


@dataclass(frozen=True)
class Node:
    """With no facts (offline, or outside --limit), what neither a setting nor the map gives is None.

    A node that `is_out` is down, drained or in an upgrade, and gets no new replica.
    """

    name: str
    settings: HostSettings
    facts: Facts | None
    index: int
    provisional: bool
    hostname: str | None
    rails: list[PlannedRail]
    ports: list[RdmaPort]
    address: str | None
    interface: str | None
    addresses: list[str]
    gpu: GpuKind | None
    gpu_count: int | None
    is_out: bool = False

    @property
    def gpu_vendor(self) -> str | None:
        return self.gpu.vendor if self.gpu else None

    @property
    def gpu_driver(self) -> str | None:
        return self.facts["hardware"]["driver"] if self.facts else self.settings.gpu_driver

    @property
    def devices(self) -> list[str]:
        return [port.device for port in self.ports if port.device]

    @property
    def managed_rails(self) -> list[Rail]:
        """The rails that Rackrail configures, as opposed to those that it adopts."""
        return [rail.record() for rail in self.rails if not rail.adopted]

    @property
    def lacks_rails(self) -> bool:
        """Whether the managed rails differ from the node's links, or from its saved configuration."""
        if not self.facts:
            return False
        saved, links = self.facts["rail_files"], self.facts["network"]["links"]
        wanted = self.managed_rails
        return saved["files"] != files_for(saved["manager"], wanted) or bool(differences(wanted, links))

    @property
    def rail_only(self) -> bool:
        return is_rail_only(self.settings, self.ports, self.facts)

    def member(self) -> Member:
        return {
            "index": self.index,
            "hostname": self.hostname,
            "cluster_address": self.address,
            "cluster_interface": self.interface,
            "addresses": self.addresses,
            "gpu_count": self.gpu_count,
        }

    def summary(self) -> HostPlan:
        return {
            "index": self.index,
            "provisional": self.provisional,
            "cluster_address": self.address,
            "cluster_interface": self.interface,
            "rails": [rail.record() for rail in self.rails],
            "rdma": [port.summary() for port in self.ports if port.device],
            "gpu_vendor": self.gpu_vendor,
            "gpu_model": self.gpu.name if self.gpu else None,
            "gpu_count": self.gpu_count,
        }


def require_known_indexes(
    cluster: Cluster, facts: Mapping[str, Facts], asked: Collection[str], membership: Membership
) -> None:
    """With no map in sight and a node that could not be asked, any index may be in use."""
    silent = [host for host in cluster.hosts if host not in asked]
    unpinned = [host for host in facts if cluster.hosts[host].node_index is None]
    if silent and unpinned and not membership.hosts:
        what = f"its index cannot be chosen while {listing(silent)} cannot be asked which indexes are in use"
        raise fault(what, "Bring one node of the running cluster back, or set rackrail_node_index.", unpinned[0])


def plan_nodes(
    cluster: Cluster, facts: Mapping[str, Facts], membership: Membership, out: Collection[str] = ()
) -> dict[str, Node]:
    pins = {name: settings.node_index for name, settings in cluster.hosts.items()}
    indexes = assign_indexes(pins, {name: member["index"] for name, member in membership.hosts.items()})
    highest = max(indexes.values())
    problems, nodes = Problems(), {}
    for name, index in indexes.items():
        settings, found = cluster.hosts[name], facts.get(name)
        known = _UNKNOWN if found else membership.hosts.get(name, _UNKNOWN)
        gpu, count = settings.gpu, known["gpu_count"] or settings.gpu_count
        with problems.collect(host=name):
            # A node that is out for a lost GPU must not make its services smaller.
            if found and name in out and name in membership.hosts:
                gpu = (
                    discovered_gpu(gpus, gpu) if (gpus := found["hardware"]["gpus"]) and not _is_cpu(settings) else gpu
                )
                count = membership.hosts[name]["gpu_count"] or count
            elif found and cluster.services_on(name):
                gpu, count = _gpus(settings, found)
        with problems.collect(host=name):
            rails = plan_rails(settings, index, highest, found)
            if not found and known is _UNKNOWN:
                _check_ssh_address(rails, cluster.ssh_hosts[name])
            address, interface = _cluster_address(settings, rails, found)
            address = address or known["cluster_address"] or ip_literal(cluster.ssh_hosts[name])
            addresses = [*(str(rail.address.ip) for rail in rails), *([] if rails else known["addresses"]), address]
            nodes[name] = Node(
                name=name,
                settings=settings,
                facts=found,
                index=index,
                provisional=not facts and settings.node_index is None,
                hostname=found["hostname"] if found else known["hostname"],
                rails=rails,
                ports=plan_ports(settings, rails, found),
                address=address,
                interface=interface or known["cluster_interface"],
                addresses=list(dict.fromkeys(filter(None, addresses))),
                gpu=gpu,
                gpu_count=count,
                is_out=name in out,
            )
    _check_unique_addresses(nodes, problems)
    _check_discovered_rails(nodes, problems)
    problems.raise_any()
    return nodes


def ip_literal(name: str) -> str | None:
    try:
        return str(IPv4Address(name))
    except ValueError:
        return None


def _check_ssh_address(rails: Sequence[PlannedRail], ssh_host: str) -> None:
    """Offline, the address that SSH uses is all that is known of a host's routes."""
    for rail in rails:
        if ip_literal(ssh_host) and not rail.adopted and IPv4Address(ssh_host) in rail.address.network:
            free = free_run(rails[0].address.network, len(rails), [rail.address.network])
            fix = f"Choose another range, such as {free}." if free else "Choose another range."
            raise refusal(f"{rail.address.network} holds the address that SSH uses", fix, "rackrail_rail_subnet")


def _cluster_address(
    settings: HostSettings, rails: Sequence[PlannedRail], facts: Facts | None
) -> tuple[str | None, str | None]:
    """The address and NIC by which the node's engine finds the others."""
    address = str(settings.cluster_address) if settings.cluster_address else None
    interface = settings.cluster_interface
    # Use a routed rail only if a setting names it: it needs a source address, which the engines' sockets do not bind.
    for rail in (rail for rail in rails if address or interface or not rail.gateway):
        if address in (None, str(rail.address.ip)) and interface in (None, rail.interface):
            return str(rail.address.ip), rail.interface
    if facts is None:
        return address, interface

    network, on_rails = facts["network"], {rail.interface: [str(rail.address.ip)] for rail in rails}
    held = {name: [cidr.partition("/")[0] for cidr in link["addresses"]] for name, link in network["links"].items()}
    held = {name: ips for name, ips in {**held, **on_rails}.items() if ips and name != "lo"}
    if not (address or interface):
        interface = management_interface(facts)
        address = network["ssh_address"] if interface_with(network["ssh_address"], network) == interface else None
    for name, ips in held.items():
        if interface in (None, name) and address in (None, *ips) and (address or interface):
            return address or ips[0], name
    offer = f"This node has: {', '.join(f'{ips[0]} on {name}' for name, ips in held.items()) or 'no IPv4 address'}."
    setting = "rackrail_cluster_interface" if settings.cluster_interface else "rackrail_cluster_address"
    what = f"there is no {address or 'IPv4 address'} on {interface or 'any NIC'} for the engines to use"
    raise refusal(what, offer, setting)


def _is_cpu(settings: HostSettings) -> bool:
    return bool(settings.gpu and settings.gpu.vendor == "cpu")


def _gpus(settings: HostSettings, facts: Facts) -> tuple[GpuKind, int]:
    if settings.gpu and _is_cpu(settings):
        return settings.gpu, settings.gpu_count or 1
    gpus, on_the_bus = facts["hardware"]["gpus"], facts["hardware"]["gpus_on_the_bus"]
    if not gpus and on_the_bus:
        driver = "amdgpu" if on_the_bus[0]["vendor"] == "amd" else "nvidia"
        fix = f"`dmesg` says why {driver} does not take them."
        raise fault(f"it has {len(on_the_bus)} GPUs, but no driver offers them", fix)
    if not gpus:
        raise fault(
            "it has no GPU", "Leave it out of the services' `hosts`, or set rackrail_gpu_model: cpu for a CPU engine."
        )
    if settings.gpu_count not in (None, len(gpus)):
        fix = "Look in `dmesg` for a GPU that failed. To use fewer than a node has, set the service's `gpus_per_node`."
        raise fault(f"it shows {len(gpus)} GPUs, but rackrail_gpu_count is {settings.gpu_count}", fix)
    return discovered_gpu(gpus, settings.gpu), len(gpus)


def _check_unique_addresses(nodes: Mapping[str, Node], problems: Problems) -> None:
    owners: dict[str, str] = {}
    for node in nodes.values():
        for address in node.addresses:
            if owners.setdefault(address, node.name) != node.name:
                fix = "Give each host its own rackrail_cluster_address, and list each machine once."
                problems.add(f"{owners[address]} has the address {address} too", fix, host=node.name)


def _check_discovered_rails(nodes: Mapping[str, Node], problems: Problems) -> None:
    """On a node with one NIC fewer, every later rail would get its neighbour's subnet."""
    discovered = [node for node in nodes.values() if node.settings.rail_interfaces is None and node.rails]
    counts = {len(node.rails): node.name for node in discovered if not node.rails[0].adopted}
    if len(counts) > 1:
        found = ", ".join(f"{host} has {count}" for count, host in counts.items())
        problems.add(f"the nodes differ in their RDMA NICs: {found}", "Name the rails.", "rackrail_rail_interfaces")
