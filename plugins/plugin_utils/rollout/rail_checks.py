"""Which peers a node tests its new rails against: their cabling before anything stops, and packets after."""

from collections.abc import Collection, Iterable, Mapping

from ...module_utils.contracts.rail import Rail
from ...module_utils.probes.rail_tests import RailTest, Target
from ..topology.nodes import Node
from .model import RailChange

_PEERS_TRIED = 3


def _peers(node: Node, first: Collection[str], nodes: Mapping[str, Node]) -> Iterable[Node]:
    return (nodes[host] for host in dict.fromkeys([*first, *nodes]) if host != node.name and nodes[host].facts)


def packet_tests(
    node: Node, together: Collection[str], left: Mapping[str, RailChange], nodes: Mapping[str, Node]
) -> list[RailTest]:
    """Test against peers that have their new rails. If none has, use the peers' spare addresses and present MTU."""
    tests: list[RailTest] = []
    for number, rail in enumerate(node.rails):
        changed, unchanged = list[Target](), list[Target]()
        for peer in (peer for peer in _peers(node, together, nodes) if number < len(peer.rails)):
            theirs = peer.rails[number]
            target: Target = {"host": peer.name, "address": str(theirs.address.ip), "mtu": min(rail.mtu, theirs.mtu)}
            if peer.name not in left:
                changed.append(target)
            elif mtu := _mtu_meanwhile(peer, theirs.record(), left[peer.name]):
                unchanged.append({**target, "mtu": min(rail.mtu, mtu)})
            if len(changed) == _PEERS_TRIED:
                break
        if targets := changed or unchanged[:_PEERS_TRIED]:
            tests.append(
                {"rail": number, "interface": rail.interface, "source": str(rail.address.ip), "targets": targets}
            )
    return tests


def _mtu_meanwhile(node: Node, rail: Rail, change: RailChange) -> int | None:
    """The present MTU of a rail that has yet to change, or None if its new address cannot be reached yet."""
    link = node.facts["network"]["links"][rail["interface"]] if node.facts else None
    spares = change.spares_before.get(rail["interface"], ())
    return link["mtu"] if link and link["up"] and rail["address"] in (*link["addresses"], *spares) else None


def cabling_tests(node: Node, change: RailChange, nodes: Mapping[str, Node]) -> list[RailTest]:
    """For each NIC that becomes another rail: the addresses that the peers have now on their NICs for that rail."""
    tests: list[RailTest] = []
    had = [rail["interface"] for rail in change.before]
    for number, (rail, port) in enumerate((port.rail, port) for port in node.ports if port.rail):
        if rail.gateway or port.infiniband or had[number : number + 1] == [rail.interface]:
            continue
        targets: list[Target] = []
        for peer in _peers(node, (), nodes):
            if not peer.facts or number >= len(peer.rails):
                continue
            link = peer.facts["network"]["links"][peer.rails[number].interface]
            if link["up"] and link["addresses"] and not link["gateway"]:
                targets.append({"host": peer.name, "address": link["addresses"][0].partition("/")[0], "mtu": 0})
            if len(targets) == _PEERS_TRIED:
                break
        if targets:
            tests.append({"rail": number, "interface": rail.interface, "source": "", "targets": targets})
    return tests
