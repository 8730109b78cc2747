"""What Rackrail has fetched or made on this node, what its kept releases need, and deleting the rest."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Iterable, Iterator
from functools import partial
from pathlib import Path
from typing import TypedDict

from ..base import paths
from ..base.changes import Changes
from ..base.system import output, read_stored
from ..contracts.release import ReleaseSpec, StoredRelease
from ..models.intake import MANIFEST, listed_sizes
from ..service import releases
from ..software.fetched import FetchedImage, read_images
from ..storage import nfs_exports
from ..storage.folders import read_folder
from ..storage.mounts import mount_of, split_source, while_answering


class FetchedModel(TypedDict):
    """On shared storage it has a `share`, which is equal on the nodes that see one folder.

    It `is_foreign` there unless Rackrail has made this node the share's server.
    """

    path: str
    real_path: str
    bytes: int
    share: str | None
    is_foreign: bool


class Cache(TypedDict):
    path: str
    bytes: int


class Stock(TypedDict):
    """`caches` are only those that no release here needs."""

    images: list[FetchedImage]
    models: list[FetchedModel]
    caches: list[Cache]
    needed_images: list[str]
    needed_paths: list[str]


def read_stock(storage_path: str, named: Iterable[str]) -> Stock:
    """`named` are the paths that the inventory has for this node."""
    specs = {name: list(_kept_specs(name)) for name in releases.replica_names()}
    every = [spec for of_replica in specs.values() for spec in of_replica]
    return {
        "images": read_images(),
        "models": read_models(storage_path),
        "caches": [{"path": str(path), "bytes": _size_of(path)} for path in _stale_caches(specs)],
        "needed_images": sorted({spec["container"]["image_id"] or "" for spec in every if spec["container"]}),
        "needed_paths": _reached_from([*named, *(path for spec in every for path in spec["needs"])]),
    }


def _reached_from(needed: Iterable[str]) -> list[str]:
    """With the targets of links, since a model may be a link to a fetched one, or a folder of links into it."""

    def ends(path: Path) -> list[Path]:
        return [path, path.resolve(), *(inner.resolve() for inner in path.glob("*") if inner.is_symlink())]

    return sorted({str(end) for path in set(needed) for end in while_answering(path, partial(ends, Path(path)))})


def _kept_specs(replica: str) -> Iterator[ReleaseSpec]:
    for path in (paths.SERVICES / replica).glob("releases/*/release.json"):
        if release := read_stored(path, StoredRelease):
            yield release["spec"]


def _stale_caches(specs: dict[str, list[ReleaseSpec]]) -> Iterator[Path]:
    for home in sorted(paths.CACHES.glob("[!.]*")):
        if home.name not in specs:
            yield home
        else:
            builds = {str(spec["engine"]["fingerprint"]) for spec in specs[home.name]}
            yield from (cache for cache in sorted(home.glob(".cache/aiter/*")) if cache.name not in builds)


def _size_of(path: Path) -> int:
    return int(output(["du", "--summarize", "--bytes", "--", str(path)], 600).split()[0])


def read_models(storage_path: str) -> list[FetchedModel]:
    root = Path(storage_path, "models")
    server = nfs_exports.read_server()
    return while_answering(str(root), lambda: [_described(folder, server) for folder in _with_manifests(root)])


def _described(folder: Path, server: nfs_exports.ServerState) -> FetchedModel:
    mount = mount_of(str(folder))
    is_shared = mount["networked"] or any(map(folder.resolve().is_relative_to, [*server["others"], *server["active"]]))
    is_foreign = is_shared and split_source(mount["source"])[1] not in nfs_exports.parse(server["file"] or "")
    share = read_folder(str(folder))["identity"] if is_shared else None
    path, real_path, size = str(folder), str(folder.resolve()), sum(listed_sizes(folder).values())
    return {"path": path, "real_path": real_path, "bytes": size, "share": share, "is_foreign": is_foreign}


def _with_manifests(root: Path) -> Iterator[Path]:
    for folder, inner, files in os.walk(root):
        inner[:] = sorted(name for name in inner if not name.startswith("."))
        if MANIFEST in files:
            yield Path(folder)


def remove_model(changes: Changes, folder: Path) -> None:
    """Only the files that were fetched. The manifest goes last, so that a run that is cut off can be finished."""
    fetched = [folder / name for name in listed_sizes(folder)]
    for path in (*fetched, folder / ".cache", folder / MANIFEST):
        if path.parent.resolve().is_relative_to(folder.resolve()) and ".." not in path.parts:
            changes.remove(path)
    changes.diffs.clear()
    if not changes.check_mode:
        for inner in sorted({folder, *(path.parent for path in fetched)}, reverse=True):
            _remove_if_empty(inner)


def _remove_if_empty(folder: Path) -> None:
    for path in (folder, *folder.parents):
        if path.name == "models":
            return
        with contextlib.suppress(OSError):
            path.rmdir()
