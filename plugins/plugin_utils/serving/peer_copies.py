"""Which node copies a model or an image from which, so that the outside source is read once."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from ..topology.nodes import Node
from .artifacts import FETCH_SWITCHES, is_shared


def rounds_of(holders: Sequence[str], lacking: Sequence[str]) -> Iterator[dict[str, str]]:
    """Each maps the nodes that take to those that offer. Whoever has a copy offers it, so the holders double."""
    holders, lacking = list(holders), list(lacking)
    while pairs := dict(zip(lacking, holders, strict=False)):
        yield pairs
        holders, lacking = [*holders, *pairs], lacking[len(pairs) :]


def plan_copies(host_work: Mapping[str, Mapping[str, Any]], nodes: Mapping[str, Node]) -> dict[str, list[Any]]:
    """Return the rounds for engines and for models. A node that is to take a copy is marked, and fetches nothing."""
    willing = [nodes[host] for host in host_work if nodes[host].address and nodes[host].settings.copy_between_nodes]
    rounds: dict[str, list[Any]] = {kind: [] for kind in FETCH_SWITCHES}
    for kind, switch in FETCH_SWITCHES.items():
        wanted: dict[str, dict[str, dict[str, Any]]] = {}
        for node in willing:
            for name, variables in host_work[node.name][kind].items():
                if variables[switch] and _can_take(kind, name, variables, node):
                    wanted.setdefault(name, {})[node.name] = variables
        for name, work in wanted.items():
            commit = next(iter(work.values())).get("revision")
            holders = [node.name for node in willing if _holds(kind, name, commit, node)]
            takers = list(work)
            for pairs in rounds_of(holders or [takers.pop(0)], takers):
                rounds[kind].append({"image" if kind == "engines" else "path": name, "senders": pairs})
            for host in takers:
                work[host] |= {switch: False, "copied": True}
    return rounds


def _can_take(kind: str, name: str, variables: Mapping[str, Any], node: Node) -> bool:
    if kind == "engines":
        # An image loses its registry's digest on the way, and could no longer be found by that.
        return bool(variables["image"]) and not variables["file"] and "@" not in name
    return node.facts is not None and not is_shared(name, node, node.facts)


def _holds(kind: str, name: str, commit: str | None, node: Node) -> bool:
    if node.facts is None or kind == "engines":
        return bool(node.facts and node.facts["engines"].get(name))
    state = node.facts["models"].get(name)
    return bool(state and commit and state["commit"] == commit and not state["missing"] and not state["damaged"])
