"""Which of a node's NICs are its rails, and what must not be touched."""

from collections.abc import Sequence
from dataclasses import dataclass
from ipaddress import IPv4Address, IPv4Interface, IPv4Network

from ...module_utils.contracts.rail import Rail
from ...module_utils.discovery import Facts
from ...module_utils.network import rails
from ...module_utils.network.links import Link, Network
from ..base.addressing import free_run, natural_order, rail_address, rail_subnets
from ..base.problems import Problems, did_you_mean, fault, refusal
from ..settings.host import HostSettings
from .gpu_affinity import backend_devices, gpus_of

MOST_RAILS = 64
_INTERFACES, _SUBNET = "rackrail_rail_interfaces", "rackrail_rail_subnet"
_ADDRESSES, _GATEWAYS = "rackrail_rail_addresses", "rackrail_rail_gateways"
_DEFAULT_ROUTE = "0.0.0.0/0"
# IP over InfiniBand allows no more in datagram mode, and RDMA does not go by it there.
_ROCE_MTU, _INFINIBAND_MTU = 4200, 2044


@dataclass(frozen=True)
class PlannedRail:
    interface: str
    address: IPv4Interface
    mtu: int
    adopted: bool = False
    gateway: IPv4Address | None = None

    def record(self) -> Rail:
        record: Rail = {"interface": self.interface, "address": str(self.address), "mtu": self.mtu}
        if self.gateway:
            record["gateway"] = str(self.gateway)
        return record


def interface_with(address: str | None, network: Network) -> str | None:
    links = network["links"].items()
    return next((name for name, link in links for cidr in link["addresses"] if cidr.partition("/")[0] == address), None)


def management_interface(facts: Facts) -> str | None:
    """The NIC that the controller came in by, else that of the default route.

    A controller that is itself a node comes in by one of our rails, once the hosts file names them.
    """
    network = facts["network"]
    over_ssh = interface_with(network["ssh_address"], network)
    return over_ssh if over_ssh not in (None, "lo", *_ours(facts)) else _default_interface(network)


def _default_interface(network: Network) -> str | None:
    defaults = [route for route in network["routes"] if route["destination"] == _DEFAULT_ROUTE]
    return min(defaults, key=lambda route: route["metric"])["interface"] if defaults else None


def protected_interfaces(facts: Facts) -> set[str]:
    """The management NIC and the default route's, with the bonds, bridges and VLAN parents beneath them."""
    network, found = facts["network"], set[str]()
    pending = ["lo", management_interface(facts), _default_interface(network)]
    while pending:
        name = pending.pop()
        if name in network["links"] and name not in found:
            found.add(name)
            pending += network["links"][name]["lower"]
    return found


def plan_rails(settings: HostSettings, index: int, highest_index: int, facts: Facts | None) -> list[PlannedRail]:
    names = settings.rail_interfaces
    if names is None:
        blank, adopted = _discover_rails(facts) if facts else ([], [])
        if adopted and (settings.rail_addresses or settings.rail_gateways):
            what = f"{adopted[0].interface} has an address, and is changed only if it is named"
            raise refusal(what, f"Name the rails, or leave out {_ADDRESSES} and {_GATEWAYS}.", _INTERFACES)
        if not blank:
            return adopted
        names = tuple(blank)
    problems = Problems()
    with problems.collect(_INTERFACES):
        _check_names(names, facts)
    planned, source = [], _ADDRESSES if settings.rail_addresses else _SUBNET
    addresses: list[IPv4Interface] = []
    with problems.collect(source):
        addresses = _addresses(settings, len(names), index, highest_index)
    with problems.collect(_GATEWAYS):
        for name, address, gateway in zip(names, addresses, _gateways(settings.rail_gateways, addresses), strict=False):
            planned.append(PlannedRail(name, address, settings.rail_mtu or _usual_mtu(name, facts), gateway=gateway))
    problems.raise_any()
    if facts and planned:
        _check_routes(planned, facts, source)
        if not facts["rail_files"]["manager"]:
            fix = f"Install one of them, or configure the rails yourself and leave {_INTERFACES} unset."
            raise fault(rails.NO_MANAGER, fix)
    return planned


def _addresses(settings: HostSettings, count: int, index: int, highest_index: int) -> list[IPv4Interface]:
    given = settings.rail_addresses
    if not (given and count):
        return [rail_address(subnet, index, highest_index) for subnet in rail_subnets(settings.rail_subnet, count)]
    if len(given) != count:
        raise refusal(f"there are {len(given)} addresses for {count} rails", "Give one for each rail, in rail order.")
    rail_subnets([address.network for address in given], count)
    for address in given:
        if address.network.prefixlen < 31 and address.ip in (address.network[0], address.network[-1]):
            raise refusal(f"{address} is no host's address", f"Choose one from {address.network[1]} on.")
    return list(given)


def _gateways(given: str | Sequence[IPv4Address], addresses: Sequence[IPv4Interface]) -> list[IPv4Address | None]:
    if addresses and given and not isinstance(given, str) and len(given) != len(addresses):
        fix = "Give one for each rail, or `first` or `last` for that address of each subnet."
        raise refusal(f"there are {len(given)} gateways for {len(addresses)} rails", fix)
    gateways: list[IPv4Address | None] = []
    for number, address in enumerate(addresses):
        subnet, gateway = address.network, None
        if given and not isinstance(given, str):
            gateway = given[number]
        elif subnet.prefixlen == 31:
            gateway = IPv4Address(int(address.ip) ^ 1)
        elif given:
            gateway = subnet[1 if given == "first" else -2]
        if gateway and (gateway not in subnet or gateway == address.ip):
            raise refusal(f"{gateway} cannot be the gateway of {address}", f"Give the switch's address in {subnet}.")
        gateways.append(gateway)
    return gateways


def _usual_mtu(name: str, facts: Facts | None) -> int:
    devices = facts["rdma"].values() if facts else ()
    return (
        _INFINIBAND_MTU
        if any(device["infiniband"] and name in device["interfaces"] for device in devices)
        else _ROCE_MTU
    )


def infiniband_devices(facts: Facts) -> list[str]:
    """The InfiniBand devices that serve GPUs, if any port is active. They need no address, so we configure none."""
    found = {name: device for name, device in facts["rdma"].items() if device["infiniband"]}
    return backend_devices(list(found), facts) if any(device["state"] == "ACTIVE" for device in found.values()) else []


def _ours(facts: Facts) -> list[str]:
    return rails.interfaces_in(facts["rail_files"])


def _free_nics(facts: Facts) -> dict[str, str]:
    """The NICs that could be rails, each with its RDMA device."""
    links, protected = facts["network"]["links"].items(), protected_interfaces(facts)
    devices = {name: link["rdma_device"] for name, link in links if not link["master"] and name not in protected}
    return {name: device for name in sorted(devices, key=natural_order) if (device := devices[name])}


def _backend_nics(facts: Facts) -> dict[str, str]:
    free = _free_nics(facts)
    devices = backend_devices(sorted(set(free.values())), facts)
    return {name: device for name, device in free.items() if device in devices}


def unaddressed_nics(facts: Facts) -> dict[str, str]:
    """By RDMA device: the Ethernet NICs that serve a GPU and have no IPv4 address, as after a pulled cable."""
    nics, links = _backend_nics(facts), facts["network"]["links"]
    addressed = {device for name, device in nics.items() if links[name]["addresses"]}
    return {
        device: name
        for name, device in nics.items()
        if device not in addressed and not facts["rdma"][device]["infiniband"]
    }


def _discover_rails(facts: Facts) -> tuple[list[str], list[PlannedRail]]:
    """The RDMA NICs that are free to configure, or those that someone else has configured.

    If there are both kinds, the smaller set is assumed to be storage NICs or spare ports.
    """
    if ours := [name for name in _ours(facts) if name in _free_nics(facts)]:
        return ours, []
    nics, links = _backend_nics(facts), facts["network"]["links"]

    def one_for_each_device(names: Sequence[str]) -> list[str]:
        first = {nics[name]: name for name in reversed(names)}
        return [first[device] for device in gpus_of(list(first), facts)]

    on_infiniband = {name for name, device in nics.items() if facts["rdma"][device]["infiniband"]}
    in_use = {route["interface"] for route in facts["network"]["routes"]}
    in_use |= {name for name, link in links.items() if link["addresses"] or link["has_ipv6"] or link["lower"]}
    in_use |= {name for link in links.values() for name in link["lower"]}
    addressed = [name for name in nics if links[name]["addresses"]]
    blank = [name for name in nics if name not in in_use and name not in on_infiniband]
    if len(blank) > max(len(addressed), len(infiniband_devices(facts))):
        return one_for_each_device(blank), []
    if len(infiniband_devices(facts)) > len(set(addressed) - on_infiniband):
        addressed = [name for name in addressed if name in on_infiniband]
    return [], [_adopted(name, links[name]) for name in one_for_each_device(addressed)]


def _adopted(name: str, link: Link) -> PlannedRail:
    gateway = IPv4Address(link["gateway"]) if link["gateway"] else None
    return PlannedRail(name, IPv4Interface(link["addresses"][0]), link["mtu"], adopted=True, gateway=gateway)


def _check_names(names: Sequence[str], facts: Facts | None) -> None:
    if len(names) > MOST_RAILS:
        raise refusal(f"there are {len(names)} rails, and the limit is {MOST_RAILS}", "Name the backend NICs alone.")
    problems = Problems()
    for name in dict.fromkeys(names):
        if names.count(name) > 1:
            problems.add(f"{name} is named twice", "Name each NIC once.")
    if facts:
        links, protected = facts["network"]["links"], protected_interfaces(facts)
        usable = [name for name, link in links.items() if name not in protected and not link["master"]]
        usable = sorted((name for name in usable if not name.startswith("docker")), key=natural_order)
        offer = f"These could be rails: {', '.join(usable)}." if usable else "This node has no other NIC: write []."
        for name in names:
            if name not in links:
                unnamed = set(usable).difference(names)
                problems.add(f"there is no NIC {name}", f"{did_you_mean(name, unnamed, ' ')} {offer}".strip())
            elif name in protected:
                problems.add(f"{name} is the management NIC: it carries SSH or the default route", offer)
            elif links[name]["master"]:
                problems.add(f"{name} is part of {links[name]['master']}", offer)
    problems.raise_any()


def _check_routes(planned: Sequence[PlannedRail], facts: Facts, setting: str) -> None:
    network = facts["network"]
    replaced = {*(rail.interface for rail in planned), *_ours(facts)}
    # A link that is down has an address but no route.
    claims = [(route["destination"], route["interface"]) for route in network["routes"]]
    claims += [(address, name) for name, link in network["links"].items() for address in link["addresses"]]
    taken = {
        IPv4Network(claim, strict=False): name
        for claim, name in claims
        if name not in replaced and claim != _DEFAULT_ROUTE
    }
    for rail in planned:
        for other, name in taken.items():
            if rail.address.network.overlaps(other):
                free = free_run(planned[0].address.network, len(planned), list(taken))
                what = f"{rail.address.network}, for {rail.interface}, overlaps this host's route to {other}"
                fix = f"{free} is free here." if free else "Choose a range that `ip route` does not show."
                raise refusal(what + (f" on {name}" if name else ""), fix, setting)
