"""Rails that change under running engines. A node's rails change in the turn of its first replica, while that is down.

Meanwhile each NIC keeps the address that it does not yet have, or no longer has, as a spare. So every door reaches
every replica, and the previous release can come back.
"""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from ipaddress import IPv4Address, IPv4Interface

from ...module_utils.contracts.rail import Rail, Spares
from ...module_utils.discovery import Facts
from ...module_utils.network import rails
from ...module_utils.storage.mounts import split_source
from ..base.problems import listing, refusal
from ..topology.nodes import Node, ip_literal
from .model import Change, RailChange, ServiceChange, Turn
from .rail_checks import cabling_tests, packet_tests
from .states import collides, is_running, running_on, states_by_replica
from .steps import CheckCabling, GiveSpares, Step


def deferred_changes(nodes: Mapping[str, Node], facts: Mapping[str, Facts]) -> dict[str, RailChange]:
    """Empty unless an engine runs on rails that the inventory has changed. A drifted rail is mended at once."""
    after = {host: nodes[host].managed_rails for host in facts}
    differing = [host for host in facts if nodes[host].lacks_rails]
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
    """Leave out addresses that another node has, subnets of another NIC, and routed rails, which no door uses."""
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
        old = set(_running(facts[host]).values()) - {nodes[host].address}
        new = {str(nodes[host].address)} if old else set()
        for addresses, configured, spares in (
            (old, change.before, change.spares_after),
            (new, change.after, change.spares_before),
        ):
            if not addresses & _bare(rail["address"] for rail in configured) <= _bare(_flat(spares)):
                return False
    return True


def passing_addresses(changes: Mapping[str, RailChange], facts: Mapping[str, Facts]) -> list[str]:
    """Old and spare addresses, which the firewall must admit beside the planned ones."""
    found = [rail["address"] for change in changes.values() for rail in change.before]
    for seen in facts.values():
        found += [*_flat(seen["spare_addresses"]), *_running(seen).values()]
    return sorted(_bare(found))


def has_needless_spares(node: Node, facts: Facts) -> bool:
    active = (name for name in _outdated(node, facts) if facts["services"][name]["engine"]["active"])
    return bool(facts["spare_addresses"]) and not any(active)


def _running(facts: Facts) -> dict[str, str]:
    """The address of each replica that runs."""
    return {
        name: state["spec"]["address"]
        for name, state in facts["services"].items()
        if state["spec"] and is_running(state)
    }


def _flat(spares: Mapping[str, Sequence[str]]) -> list[str]:
    return [address for addresses in spares.values() for address in addresses]


def _bare(addresses: Iterable[str]) -> set[str]:
    return {address.partition("/")[0] for address in addresses}


def require_turns(changes: Collection[str], services: Sequence[ServiceChange], facts: Mapping[str, Facts]) -> None:
    """Refuse new rails on a node that runs a replica which this run can neither restart nor remove."""
    turns = [turn for service in services for turn in service.turns]
    stuck = {service.name: service.hosts for service in services if service.blocker}
    for name, hosts in (stuck | {turn.replica: turn.hosts for turn in turns if turn.held_by}).items():
        if changing := [host for host in hosts if host in changes]:
            what = f"new rails on {listing(changing)} would cut off {name}, which this run cannot restart"
            raise refusal(what, "Run again without --limit, and with none of its nodes in maintenance.")
    known = {turn.replica for turn in turns}.union(*(names for turn in turns for names in turn.retires.values()))
    for host in changes:
        if unknown := sorted(_running(facts[host]).keys() - known):
            what = f"new rails on {host} would cut off {unknown[0]}, which runs there but is not in the inventory"
            raise refusal(what, "See that the inventory's settings are loaded, or `rackrail remove` it first.")


def preparation(changes: Mapping[str, RailChange], nodes: Mapping[str, Node]) -> list[Step]:
    tests = {host: found for host in changes if (found := cabling_tests(nodes[host], changes[host], nodes))}
    spares = {host: change.spares_before for host, change in changes.items()}
    return [CheckCabling("", list(tests), tests=tests), GiveSpares("", list(spares), spares=spares)]


def schedule(
    changes: Mapping[str, RailChange], turns: Sequence[Turn], nodes: Mapping[str, Node], facts: Mapping[str, Facts]
) -> list[Turn]:
    """Give each node's change to a turn, which also stops whatever else runs there.

    What a turn has stopped comes next, so that each service has the rest of its replicas meanwhile.
    """
    found, waiting, scheduled, left = states_by_replica(facts), list(turns), [], dict(changes)
    running = {name for name, states in found.items() if any(map(is_running, states.values()))}
    # If replicas take each other's GPUs, their order must stay as it is.
    moves = any(
        collides(spec, state)
        for turn in turns
        for host, spec in turn.specs.items()
        for other, state in facts[host]["services"].items()
        if other != turn.replica
    )
    while waiting:
        turn = waiting.pop(0)
        if turn.change < Change.START:
            scheduled.append(turn)
            continue
        taken = {host: left.pop(host) for host in turn.affected if host in left}
        running -= {turn.replica, *turn.stopped_peers}
        bystanders = [name for name in found if name in running and not found[name].keys().isdisjoint(taken)]
        running -= set(bystanders)
        conflicts = {host: list(replicas) for host, replicas in turn.conflicts.items()}
        for name in bystanders:
            for host in found[name]:
                conflicts.setdefault(host, []).append(name)
        if not moves:
            waiting.sort(key=lambda later: later.replica not in bystanders)
        tests = {host: packet_tests(nodes[host], taken, left, nodes) for host in taken}
        scheduled.append(replace(turn, rails=taken, rail_tests=tests, bystanders=bystanders, conflicts=conflicts))
    return scheduled


def require_reachable_share(nodes: Mapping[str, Node], leaving: Collection[str]) -> None:
    """A mount keeps the addresses with which it was made, so it hangs once one of them is `leaving` the rails."""
    subnets = {IPv4Interface(address).network for address in leaving}
    servers = [node.facts["network"]["links"] for node in nodes.values() if node.facts and node.settings.nfs_server]
    has_moving_server = any(
        address in leaving for links in servers for link in links.values() for address in link["addresses"]
    )
    for node in (node for node in nodes.values() if node.settings.nfs_source and running_on(node)):
        literal = ip_literal(split_source(node.settings.nfs_source or "")[0])
        if any(IPv4Address(literal) in subnet for subnet in subnets) if literal else has_moving_server:
            what = f"new addresses on the rails would cut {listing(running_on(node))} off from the share"
            raise refusal(what, f"Run `rackrail stop`, and unmount {node.settings.storage_path} on the nodes first.")
