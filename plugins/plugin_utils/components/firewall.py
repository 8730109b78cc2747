"""A host's firewalls: our own table, which closes the engines' ports, and the openings in the site's."""

from collections.abc import Collection, Sequence
from typing import TypedDict

from ...module_utils.discovery import Facts
from ...module_utils.firewall import nftables, site_firewalls
from ..rollout.rail_changes import passing_addresses
from ..serving.node_group import PortOffset
from ..settings.cluster import Needs
from ..topology.nodes import Node
from ..topology.ports import PORTS_PER_SERVICE
from .api import Component, Context, Part, Work, on_each_host

_USUAL_EPHEMERAL_PORTS = [32768, 60999]
# The rules, and the files that keep them.
_Table = tuple[nftables.Rules, dict[str, str]]


class PortRules(TypedDict):
    closed: list[list[int]]
    open: list[int]


def _plan(context: Context) -> Part:
    members = [address for node in context.topology.nodes.values() for address in node.addresses]
    members += passing_addresses(context.rail_changes, context.topology.facts)
    # A table lists every member, and most hosts have the same one.
    tables: dict[str, _Table] = {}

    def table_of(rules: PortRules) -> _Table:
        if str(rules) not in tables:
            wanted = nftables.rules_of(members, rules["closed"], rules["open"])
            tables[str(rules)] = wanted, nftables.files_for(wanted)
        return tables[str(rules)]

    def plan_host(node: Node, facts: Facts) -> Work:
        public, is_on = sorted(_public_ports(context, node.name, facts)), node.settings.firewall
        firsts = port_blocks(context, node)
        rules = closed_ports(node, firsts, public) if firsts and is_on else PortRules(closed=[], open=[])
        differs = is_on and site_firewalls.differ(facts["site_firewalls"], members, public)
        differs = differs or _table_differs(facts, table_of(rules) if rules["closed"] else None)
        notices = []
        if differs and (others := _other_programs(facts, rules)):
            notices.append(
                f"other programs listen on ports {others}, which only cluster members will reach. "
                "rackrail_firewall_open_ports keeps a port open."
            )
        return Work(differs, {**rules, "site": is_on, "doors": public}, notices)

    return on_each_host(context, plan_host, shared=members)


def port_blocks(context: Context, node: Node) -> set[int]:
    """The first internal port of each replica that the node has, or is to have."""
    places = [*context.topology.placements.values(), *(surge.placement for surge in context.topology.surges.values())]
    firsts = {placed.first_port for placed in places if node.name in placed.gpus}
    specs = filter(None, (state["spec"] for state in context.topology.found[node.name]["services"].values()))
    return firsts | {spec["watch_port"] - PortOffset.SUPERVISOR for spec in specs}


def planned_doors(context: Context, host: str) -> set[int]:
    forms = (form for change in context.doors.values() for form in (change.transitional, change.final))
    return {door["port"] for door in forms if any(host == name for name, __ in door["hosts"])}


def _public_ports(context: Context, host: str, facts: Facts) -> set[int]:
    """The ports of doors and add-ons, including the doors that this plan leaves alone or removes only at its end."""
    planned = {name for name, change in context.doors.items() if host not in change.leaving}
    others = (state for name, state in facts["doors"].items() if name not in planned)
    found = {state["door"]["port"] for state in others if state["door"] and state["runs_here"]}
    of_components = {port for needs in context.cluster.needs_of(host, facts).values() for port in needs.public_ports}
    return planned_doors(context, host) | found | of_components


def closed_ports(node: Node, firsts: Collection[int], doors: Sequence[int]) -> PortRules:
    """vLLM's workers listen on ports of the kernel's choosing too, so the ephemeral range is closed with the rest."""
    network = node.facts["network"] if node.facts else None
    ephemeral, ssh = (network["ephemeral_ports"], network["ssh_ports"]) if network else (_USUAL_EPHEMERAL_PORTS, [])
    closed = [ephemeral, *([first, first + PORTS_PER_SERVICE - 1] for first in firsts)]
    # Only ports inside the closed ranges need an exception, so a new front door seldom changes the rules.
    exceptions = [port for port in doors if any(first <= port <= last for first, last in closed)]
    rules = nftables.rules_of([], closed, [22, *ssh, *node.settings.firewall_open_ports, *exceptions])
    return {"closed": rules["closed"], "open": rules["open"]}


def _table_differs(facts: Facts, wanted: _Table | None) -> bool:
    files = {str(path): facts["files"].get(str(path)) for path in nftables.FILES}
    if not wanted:
        return bool(facts["firewall_rules"]) or any(files.values())
    return (facts["firewall_rules"], files) != wanted or not facts["firewall_kept"]


def _other_programs(facts: Facts, rules: PortRules) -> list[int]:
    """Other programs' ports that new rules would close. Once an engine runs, they cannot be told from its own."""
    if any(state["engine"]["active"] for state in facts["services"].values()):
        return []
    listening = (port for port in facts["network"]["listening_ports"] if port not in rules["open"])
    return [port for port in listening if any(first <= port <= last for first, last in rules["closed"])]


_NEEDS = Needs(files=[str(path) for path in nftables.FILES])
COMPONENT = Component(name="firewall", phase="fabric", tags=["firewall"], needs=lambda *__: _NEEDS, plan=_plan)
