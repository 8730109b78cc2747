"""Opening the firewall that a site already runs, ufw or firewalld, to cluster members and at the front doors."""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping, Sequence
from ipaddress import IPv4Network, collapse_addresses
from typing import NamedTuple, TypedDict

from ..base.changes import Changes
from ..base.system import NodeError
from . import firewalld, ufw
from .allow_rules import RuleStore, wanted_in


class SiteFirewallState(TypedDict):
    places: list[RuleStore]
    problem: str | None


class _Tool(NamedTuple):
    read: Callable[[], list[RuleStore]]
    rules_for: Callable[[Sequence[str], Sequence[int]], list[str]]
    change: Callable[[Changes, RuleStore, Sequence[str]], None]


_TOOLS = {
    "ufw": _Tool(ufw.read, ufw.rules_for, ufw.change),
    "firewalld": _Tool(firewalld.read, firewalld.rules_for, firewalld.change),
}


def read_states() -> dict[str, SiteFirewallState]:
    """The firewalls that are active or hold rules of ours. A broken one must not stop a run that leaves it alone."""
    states: dict[str, SiteFirewallState] = {}
    for name, tool in _TOOLS.items():
        try:
            if places := tool.read():
                states[name] = {"places": places, "problem": None}
        except (NodeError, OSError) as error:
            states[name] = {"places": [], "problem": str(error)}
    return states


def networks_of(members: Collection[str]) -> list[str]:
    """The fewest blocks that hold the members and nobody else. Rails are numbered in a row, so these are few."""
    return [str(network) for network in collapse_addresses(map(IPv4Network, members))]


def differences(
    name: str, places: Sequence[RuleStore], members: Collection[str], doors: Collection[int]
) -> list[tuple[RuleStore, list[str]]]:
    """Each place that must change, with the rules that it must have."""
    rules = _TOOLS[name].rules_for(networks_of(members), sorted(set(doors)))
    wanted = ((place, wanted_in(place, rules)) for place in places)
    return [(place, needed) for place, needed in wanted if sorted(needed) != sorted(place["ours"])]


def differ(states: Mapping[str, SiteFirewallState], members: Collection[str], doors: Collection[int]) -> bool:
    return any(state["problem"] or differences(name, state["places"], members, doors) for name, state in states.items())


def apply(changes: Changes, members: Collection[str], doors: Collection[int]) -> None:
    for name, state in read_states().items():
        if state["problem"]:
            fix = "Repair it, or set rackrail_firewall: false and open the ports yourself."
            raise NodeError(f"{name} cannot be opened. {state['problem']}\n{fix}")
        _converge(changes, name, state["places"], members, doors)


def withdraw(changes: Changes) -> None:
    for name, state in read_states().items():
        if state["problem"]:
            changes.warn(f"{name} keeps any rules that Rackrail added. {state['problem']}")
        _converge(changes, name, state["places"], [], [])


def _converge(
    changes: Changes, name: str, places: Sequence[RuleStore], members: Collection[str], doors: Collection[int]
) -> None:
    tool, todo = _TOOLS[name], differences(name, places, members, doors)
    for place, rules in todo:
        tool.change(changes, place, rules)
    # firewall-cmd succeeds if any one of its rules does.
    if todo and not changes.check_mode and (left := differences(name, tool.read(), members, doors)):
        place, rules = left[0]
        examples = sorted(set(rules) ^ set(place["ours"]))[:3]
        raise NodeError(f"{name} did not take every change, such as {examples}. See `journalctl --unit {name}`.")
