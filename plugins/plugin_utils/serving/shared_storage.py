"""Which of a node's paths are on shared storage, and which node then fetches for all."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from pathlib import PurePosixPath

from ...module_utils.discovery import Facts
from ...module_utils.storage.nfs_client import is_mounted
from ..topology.nodes import Node
from .fetches import AfterMounting, Fetch, ModelFetch


def is_shared(path: str, node: Node, facts: Facts) -> bool:
    if _on_storage(path, node, facts) and node.settings.storage_shared is not None:
        return node.settings.storage_shared
    return facts["mounts"][path]["networked"]


def _on_storage(path: str, node: Node, facts: Facts) -> bool:
    storage, folders = node.settings.storage_path, facts["folders"]
    forms = ((path, storage), (folders[path]["real_path"], folders[storage]["real_path"]))
    return any(PurePosixPath(inner).is_relative_to(outer) for inner, outer in forms)


def awaits_share(path: str, node: Node, facts: Facts) -> bool:
    """Whether the path's share is not mounted yet. Anything written there now would land on the root disk."""
    source, storage = node.settings.nfs_source, node.settings.storage_path
    if facts["folders"][path]["silence"]:
        return True
    if not (source and _on_storage(path, node, facts)):
        return False
    return not is_mounted(source, facts["mounts"][storage], facts["folders"][storage])


def fetched_once(fetches: Iterable[Fetch], nodes: Mapping[str, Node]) -> list[Fetch]:
    """If several nodes would download into one shared folder, or hash it, only one of them does."""
    firsts: dict[tuple[str, str, str], Fetch] = {}
    for fetch in fetches:
        firsts.setdefault((fetch.host, fetch.kind, fetch.name), fetch)
    order = {host: number for number, host in enumerate(nodes)}
    distinct = sorted(firsts.values(), key=lambda fetch: order[fetch.host])
    folders = [(fetch, _shared_folder(fetch, nodes[fetch.host])) for fetch in distinct]

    def rank(fetch: Fetch) -> tuple[bool, int]:
        """Prefer a node that downloads the folder, or else the one that has least of it left to read."""
        facts, only_hashes = nodes[fetch.host].facts, fetch.kind == "model" and not fetch.downloads
        return not fetch.downloads, unread_count(fetch.name, facts) if facts and only_hashes else 0

    sharing: dict[tuple[str, str], list[Fetch]] = {}
    for fetch, folder in folders:
        if folder:
            sharing.setdefault(folder, []).append(fetch)
    chosen = {folder: min(alike, key=rank).host for folder, alike in sharing.items()}
    return [_left_to(chosen[folder], fetch) if folder else fetch for fetch, folder in folders]


def _shared_folder(fetch: Fetch, node: Node) -> tuple[str, str] | None:
    path, facts = fetch.name, node.facts
    if isinstance(fetch, AfterMounting) or not (path.startswith("/") and facts and is_shared(path, node, facts)):
        return None
    return path, facts["mounts"][path]["source"] if facts["mounts"][path]["networked"] else ""


def _left_to(host: str, fetch: Fetch) -> Fetch:
    fetch = replace(fetch, downloads=fetch.downloads and fetch.host == host)
    return replace(fetch, reader=host) if isinstance(fetch, ModelFetch) else fetch


def unread_count(path: str, facts: Facts) -> int:
    return list(facts["contents"][path]["files"].values()).count(None)
