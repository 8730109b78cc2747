"""Which node copies a model or an image from which, so that the outside source is read once."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import NotRequired, TypedDict

from ...module_utils.discovery import Facts
from ..topology.nodes import Node
from .fetches import EngineFetch, Fetch, Kind, ModelFetch
from .shared_storage import is_shared


class CopyRound(TypedDict):
    """One round of copying an `image` or a `path`. `senders` has the sender of each node that receives it."""

    image: NotRequired[str]
    path: NotRequired[str]
    senders: dict[str, str]


def rounds_of(holders: Sequence[str], lacking: Sequence[str]) -> Iterator[dict[str, str]]:
    """Each round maps receivers to senders. Every node that has a copy sends it, so the holders double each time."""
    holders, lacking = list(holders), list(lacking)
    while pairs := dict(zip(lacking, holders, strict=False)):
        yield pairs
        holders, lacking = [*holders, *pairs], lacking[len(pairs) :]


def plan_copies(fetches: Sequence[Fetch], nodes: Iterable[Node]) -> tuple[list[Fetch], dict[Kind, list[CopyRound]]]:
    """Replace downloads by copies between these nodes where possible. Return the changed fetches, and the rounds."""
    willing = {node.name: node for node in nodes if node.address and node.facts and node.settings.copy_between_nodes}
    wanted: dict[tuple[Kind, str], list[Fetch]] = {}
    for fetch in fetches:
        if fetch.downloads and fetch.host in willing and _can_take(fetch, willing[fetch.host]):
            wanted.setdefault((fetch.kind, fetch.name), []).append(fetch)
    rounds: dict[Kind, list[CopyRound]] = {"engine": [], "model": []}
    copied: set[tuple[str, str]] = set()
    for (kind, name), alike in wanted.items():
        holders = [host for host, node in willing.items() if node.facts and _holds(alike[0], node.facts)]
        takers = [fetch.host for fetch in alike]
        for pairs in rounds_of(holders or [takers.pop(0)], takers):
            rounds[kind].append(
                {"image": name, "senders": pairs} if kind == "engine" else {"path": name, "senders": pairs}
            )
        copied.update((host, name) for host in takers)
    return [
        replace(fetch, downloads=False, is_copied=True) if (fetch.host, fetch.name) in copied else fetch
        for fetch in fetches
    ], rounds


def _can_take(fetch: Fetch, node: Node) -> bool:
    if isinstance(fetch, EngineFetch):
        # An image loses its registry's digest on the way, and could no longer be found by that.
        return bool(fetch.service.engine.image) and not fetch.service.engine.file and "@" not in fetch.name
    return node.facts is not None and not is_shared(fetch.name, node, node.facts)


def _holds(fetch: Fetch, facts: Facts) -> bool:
    if not isinstance(fetch, ModelFetch):
        return bool(facts["engines"].get(fetch.name))
    state = facts["models"].get(fetch.name)
    is_whole = state and not state["missing"] and not state["damaged"]
    return bool(state and is_whole and fetch.revision and state["commit"] == fetch.revision)
