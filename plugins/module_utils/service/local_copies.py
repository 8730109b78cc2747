"""A shared model's weights, copied to the node's own disk. A link in the release's folder leads the launcher there.

The copy's other entries are links to the share, so the engine sees the same files in both places.
"""

from __future__ import annotations

import hashlib
import os
import shutil
from collections.abc import Callable, Collection, Iterable
from pathlib import Path

from ..base import paths
from ..base.changes import Changes
from ..base.system import NodeError, digest, replacing
from ..engine.launcher import LOCAL_MODEL
from ..models.content import is_weights
from ..models.hashes import in_parallel
from ..models.release_files import Recorded
from ..storage.mounts import mount_of

_UNFINISHED = ".unfinished"
_PIECE = 4 << 20
_SPARE_BYTES = 4 * 2**30


def provide(changes: Changes, release: Path, recorded: Recorded, store: Path, is_cancelled: Callable[[], bool]) -> None:
    """Releases and replicas with the same weights share one copy. One that was cut off keeps its finished files."""
    model = Path(recorded["roots"][0])
    files = {Path(path): sha256 for path, sha256 in recorded["files"].items()}
    weights = {path.name: sha256 for path, sha256 in files.items() if path.parent == model and is_weights(path.name)}
    folder = store / digest([str(model), weights])
    # First, so that a copy that is never finished can be found and deleted. It leads nowhere until the copy is whole.
    changes.link(release / LOCAL_MODEL, str(folder))
    target = folder if folder.exists() else folder.with_suffix(_UNFINISHED)
    store.mkdir(mode=0o700, parents=True, exist_ok=True)
    target.mkdir(exist_ok=True)
    for draft in target.glob(".*.new"):
        draft.unlink()
    lacking = [name for name in weights if not (target / name).exists()]
    _require_local_room(store, sum((model / name).stat().st_size for name in lacking))
    in_parallel(lambda name: _copy(model / name, target / name, weights[name], is_cancelled), lacking)
    for entry in model.iterdir():
        if not os.path.lexists(target / entry.name):
            (target / entry.name).symlink_to(entry)
    for link in target.iterdir():
        if not link.exists():
            link.unlink()
    target.rename(folder)


def _require_local_room(store: Path, size: int) -> None:
    if (mount := mount_of(str(store)))["networked"]:
        raise NodeError(f"`local_copy` is on the share {mount['source']}. Name a folder on the node's own disk.")
    if size and (free := shutil.disk_usage(store).free) < size + _SPARE_BYTES:
        raise NodeError(
            f"{store} has {free / 2**30:.1f} GiB free, and the local copy needs {size / 2**30:.1f} GiB with "
            f"{_SPARE_BYTES // 2**30} to spare. Nothing was stopped. Make room, or leave `local_copy` out."
        )


def _copy(source: Path, target: Path, sha256: str | None, is_cancelled: Callable[[], bool]) -> None:
    total = hashlib.sha256()
    with replacing(target, durably=True) as draft, source.open("rb") as shared, draft.open("wb") as local:
        while piece := shared.read(_PIECE):
            if is_cancelled():
                raise NodeError("The run has lost its lock on this node. Run it again.")
            total.update(piece)
            local.write(piece)
        if total.hexdigest() != sha256:
            raise NodeError(
                f"{source} has changed since this run read it. Wait until it has been written, and run again."
            )


def stores_of(replica: str) -> set[Path]:
    return {link.readlink().parent for link in _links_of(replica)}


def keep_only(changes: Changes, replica: str, number: int) -> None:
    """Once that release is accepted. Any later one has failed or been rolled back."""
    stores = stores_of(replica)
    for link in _links_of(replica):
        if int(link.parent.name) > number:
            changes.remove(link)
    sweep(changes, stores)


def sweep(changes: Changes, stores: Collection[Path]) -> None:
    """Keep only the copies that a replica runs from, or is about to. An older release loads from the share."""
    used = set(_used_copies()) if stores else set()
    for store in stores:
        for folder in list(store.glob("*")):
            if folder.with_suffix("") not in used:
                changes.remove(folder)
        if store.is_dir() and not any(store.iterdir()):
            changes.remove(store)


def _links_of(replica: str) -> list[Path]:
    links = (release / LOCAL_MODEL for release in (paths.SERVICES / replica).glob("releases/[0-9]*"))
    return [link for link in links if link.is_symlink()]


def _used_copies() -> Iterable[Path]:
    for replica in paths.SERVICES.glob("*"):
        newest = sorted(replica.glob("releases/[0-9]*"), key=lambda release: int(release.name))[-1:]
        links = (release / LOCAL_MODEL for release in (replica / "current", *newest))
        yield from (link.readlink() for link in links if link.is_symlink())
