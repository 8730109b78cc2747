"""Rails that change under running engines. A node's rails change in the turn of its first replica, while that is down.

Meanwhile each NIC keeps the address that it does not yet have, or no longer has, as a spare. So every door reaches
every replica, and the previous release can come back.
"""

from __future__ import annotations

from collections import deque
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from ipaddress import IPv4Interface
from typing import Any

from ...module_utils.discovery import Facts
from ...module_utils.network import rails
from ...module_utils.network.links import Rail
from ...module_utils.probes.rail_tests import RailTest, Target
from ..base.problems import listing, refusal
from ..components.packages import rails_differ
from ..topology.nodes import Node
from .order import collides
from .turns import Work, is_running, states_by_replica, stopped_by

_PEERS_TRIED = 3
Spares = dict[str, list[str]]


@dataclass(frozen=True)
class RailChange:
    """One node's. It has `spares_before` beside the rails of `before`, and `spares_after` beside those of `after`."""

    before: list[Rail]
    after: list[Rail]
    spares_before: Spares
    spares_after: Spares

    @property
    def leaving(self) -> set[str]:
        return {rail["address"] for rail in self.before} - {rail["address"] for rail in self.after}


def deferred_changes(nodes: Mapping[str, Node], facts: Mapping[str, Facts]) -> dict[str, RailChange]:
    """None, unless an engine runs on rails that are to be others. Mending a rail that has drifted is no such change."""
    after = {host: [rail.record() for rail in nodes[host].rails if not rail.adopted] for host in facts}
    differing = [host for host in facts if rails_differ(facts[host], after[host])]
    outdated = {host: _outdated(nodes[host], facts[host]) for host in differing}
    if not any(is_running(facts[host]["services"][replica]) for host in differing for replica in outdated[host]):
        return {}
    before = {host: _rails_now(facts[host], after[host]) for host in facts}
    owners: dict[str, set[str]] = {}
    for host in facts:
        for address in _bare(rail["address"] for rail in (*before[host], *after[host])):
            owners.setdefault(address, set()).add(host)
    return {
        host: RailChange(
            [rail for rail in before[host] if rail["interface"] in rails.interfaces_in(facts[host]["rail_files"])],
            after[host],
            _spares(after[host], before[host], owners),
            _spares(before[host], after[host], owners),
        )
        for host in differing
        if outdated[host] or (before[host] and not _running(facts[host]))
    }


def _outdated(node: Node, facts: Facts) -> list[str]:
    wanted = [rail.record() for rail in node.rails]
    return [name for name, state in facts["services"].items() if state["spec"] and state["spec"]["rails"] != wanted]


def _rails_now(facts: Facts, wanted: Sequence[Rail]) -> list[Rail]:
    names = dict.fromkeys([*rails.interfaces_in(facts["rail_files"]), *(rail["interface"] for rail in wanted)])
    links = {name: link for name in names if (link := facts["network"]["links"].get(name)) and link["addresses"]}
    return [
        {"interface": name, "address": link["addresses"][0], "mtu": link["mtu"], "gateway": link["gateway"]}
        for name, link in links.items()
    ]


def _spares(extra: Sequence[Rail], beside: Sequence[Rail], owners: Mapping[str, Collection[str]]) -> Spares:
    """Not an address that another node has too, nor a subnet that is on another NIC. No door uses a routed rail."""
    spares = {}
    for rail in extra:
        address = IPv4Interface(rail["address"])
        clashes = any(
            other["address"] == rail["address"]
            if other["interface"] == rail["interface"]
            else IPv4Interface(other["address"]).network.overlaps(address.network)
            for other in beside
        )
        if not (clashes or rail.get("gateway") or len(owners[str(address.ip)]) > 1):
            spares[rail["interface"]] = [rail["address"]]
    return spares


def doors_reach_both(changes: Mapping[str, RailChange], nodes: Mapping[str, Node], facts: Mapping[str, Facts]) -> bool:
    """Whether each node has its old and its new cluster address all the while."""
    for host, change in changes.items():
        old = {state["spec"]["address"] for state in _running(facts[host]).values()} - {nodes[host].address}
        new = {str(nodes[host].address)} if old else set()
        for addresses, own, spares in (
            (old, change.before, change.spares_after),
            (new, change.after, change.spares_before),
        ):
            if not addresses & _bare(rail["address"] for rail in own) <= _bare(_flat(spares)):
                return False
    return True


def passing_addresses(changes: Mapping[str, RailChange], facts: Mapping[str, Facts]) -> list[str]:
    """Those that the firewall must take for members' beside the planned ones."""
    found = [rail["address"] for change in changes.values() for rail in change.before]
    for own in facts.values():
        found += [*_flat(own["spare_addresses"]), *(state["spec"]["address"] for state in _running(own).values())]
    return sorted(_bare(found))


def has_needless_spares(node: Node, facts: Facts) -> bool:
    active = (name for name in _outdated(node, facts) if facts["services"][name]["engine"]["active"])
    return bool(facts["spare_addresses"]) and not any(active)


def _running(facts: Facts) -> dict[str, Any]:
    return {name: state for name, state in facts["services"].items() if state["spec"] and is_running(state)}


def _flat(spares: Mapping[str, Sequence[str]]) -> list[str]:
    return [address for addresses in spares.values() for address in addresses]


def _bare(addresses: Iterable[str]) -> set[str]:
    return {address.partition("/")[0] for address in addresses}


def require_turns(changes: Collection[str], turns: Mapping[str, Work], facts: Mapping[str, Facts]) -> None:
    """Whatever runs on those nodes must be this run's to restart or to remove."""
    retired = {name for turn in turns.values() for names in turn.get("retire", {}).values() for name in names}
    for host in changes:
        for replica in _running(facts[host]).keys() - retired:
            if replica not in turns:
                what = f"new rails on {host} would cut off {replica}, which runs there but is not in the inventory"
                raise refusal(what, "See that the inventory's settings are loaded, or `rackrail remove` it first.")
    for replica, turn in turns.items():
        if (turn["blocker"] or turn.get("held")) and (hosts := [host for host in turn["hosts"] if host in changes]):
            what = f"new rails on {listing(hosts)} would cut off {replica}, which this run cannot restart"
            raise refusal(what, "Run again without --limit, and with none of its nodes in maintenance.")


def schedule(
    changes: Mapping[str, RailChange], turns: Mapping[str, Work], nodes: Mapping[str, Node], facts: Mapping[str, Facts]
) -> list[str]:
    """Give each node's change to a turn, which also stops whatever else runs there. Return the turns' order.

    What a turn has stopped comes next, so that each service has the rest of its replicas meanwhile.
    """
    states, waiting, order = states_by_replica(facts), deque(turns), list[str]()
    left = dict(changes)
    running = {name for name, own in states.items() if any(map(is_running, own.values()))}
    # Replicas that take each other's GPUs have an order of their own.
    moves = any(
        collides(spec, state)
        for replica, turn in turns.items()
        for host, spec in turn.get("specs", {}).items()
        for other, state in facts[host]["services"].items()
        if other != replica
    )
    while waiting:
        order.append(replica := waiting.popleft())
        turn = turns[replica]
        hosts = [host for host in (*turn["hosts"], *turn["leaving"]) if host in left and turn.get("restart")]
        if turn.get("restart"):
            running -= {replica, *stopped_by(turn)}
        bystanders = [name for name in states if name in running and not states[name].keys().isdisjoint(hosts)]
        running -= set(bystanders)
        turn["bystanders"] = bystanders
        for name in bystanders:
            for host in states[name]:
                turn["in_the_way"].setdefault(host, []).append(name)
        if bystanders and not moves:
            waiting = deque(sorted(waiting, key=lambda name: name not in turn["bystanders"]))
        for host in hosts:
            del left[host]
        turn["rails"] = {
            host: {
                "wanted": changes[host].after,
                "spares": changes[host].spares_after,
                "before": changes[host].before,
                "spares_before": changes[host].spares_before,
                "tests": _packet_tests(nodes[host], hosts, left, nodes),
            }
            for host in hosts
        }
    return order


def _peers(node: Node, first: Collection[str], nodes: Mapping[str, Node]) -> Iterable[Node]:
    return (nodes[host] for host in dict.fromkeys([*first, *nodes]) if host != node.name and nodes[host].facts)


def _packet_tests(
    node: Node, together: Collection[str], left: Mapping[str, RailChange], nodes: Mapping[str, Node]
) -> list[RailTest]:
    """To nodes that have changed, where there are any. Else to the others' spares, at the MTU that they still have."""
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
    """Of a rail that is yet to change, if it can be reached at its new address already."""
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
        for peer in (peer for peer in _peers(node, (), nodes) if peer.facts and number < len(peer.rails)):
            link = peer.facts["network"]["links"][peer.rails[number].interface]  # type: ignore[index]
            if link["up"] and link["addresses"] and not link["gateway"]:
                targets.append({"host": peer.name, "address": link["addresses"][0].partition("/")[0], "mtu": 0})
            if len(targets) == _PEERS_TRIED:
                break
        if targets:
            tests.append({"rail": number, "interface": rail.interface, "source": "", "targets": targets})
    return tests
