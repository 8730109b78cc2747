"""Wanted against actual, for a host's firewalls."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from typing import Any

from ...module_utils.discovery import Facts
from ...module_utils.firewall import nftables, site_firewalls
from ..serving.node_group import Port
from ..topology.nodes import Node
from ..topology.placement import PORTS_PER_SERVICE, Placement

_USUAL_EPHEMERAL_PORTS = [32768, 60999]


def firewall_ports(
    node: Node, facts: Facts, placements: Mapping[str, Placement], doors: Sequence[int]
) -> dict[str, Any]:
    firsts = {placed.first_port for placed in placements.values() if node.name in placed.gpus}
    firsts |= {state["spec"]["watch_port"] - Port.WATCH for state in facts["services"].values() if state["spec"]}
    ports = closed_ports(node, firsts, doors) if firsts and node.settings.firewall else {"closed": [], "open": []}
    return {**ports, "site": node.settings.firewall, "doors": sorted(set(doors))}


def closed_ports(node: Node, firsts: Collection[int], doors: Sequence[int]) -> dict[str, Any]:
    """vLLM's workers listen on ports of the kernel's choosing too, so the ephemeral range is closed with the rest."""
    network = node.facts["network"] if node.facts else None
    ephemeral, ssh = (network["ephemeral_ports"], network["ssh_ports"]) if network else (_USUAL_EPHEMERAL_PORTS, [])
    closed = [ephemeral, *([first, first + PORTS_PER_SERVICE - 1] for first in firsts)]
    # Only ports inside the closed ranges need an exception, so a new front door seldom changes the rules.
    exceptions = [port for port in doors if any(first <= port <= last for first, last in closed)]
    rules = nftables.rules_of([], closed, [22, *ssh, *node.settings.firewall_open_ports, *exceptions])
    return {"closed": rules["closed"], "open": rules["open"]}


def firewall_differs(facts: Facts, members: Collection[str], ports: Mapping[str, Any]) -> bool:
    if ports["site"] and site_firewalls.differ(facts["site_firewalls"], members, ports["doors"]):
        return True
    return _table_differs(facts, members, ports)


def _table_differs(facts: Facts, members: Collection[str], ports: Mapping[str, Any]) -> bool:
    files = {str(path): facts["files"][str(path)] for path in nftables.FILES}
    if not ports["closed"]:
        return bool(facts["firewall_rules"]) or any(files.values())
    rules = nftables.rules_of(members, ports["closed"], ports["open"])
    return (facts["firewall_rules"], files) != (rules, nftables.files_for(rules)) or not facts["firewall_kept"]


def bystanders(facts: Facts, ports: Mapping[str, Any]) -> list[int]:
    """Other programs' ports that new rules would close. Once an engine runs, they cannot be told from its own."""
    if any(state["engine"]["active"] for state in facts["services"].values()):
        return []
    listening = (port for port in facts["network"]["listening_ports"] if port not in ports["open"])
    return [port for port in listening if any(first <= port <= last for first, last in ports["closed"])]
