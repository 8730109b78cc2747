"""Marking a folder of credentials as one cluster's, before a run changes its nodes."""

import contextlib
import fcntl
import os
from collections.abc import Iterator, Mapping
from pathlib import Path

from ...module_utils.base.system import read_text, record_text
from ..base.problems import fault
from ..settings.cluster import Cluster
from ..settings.credentials import CLAIM, SET_ASIDE, lost_mark, read_folder
from .sightings import Sighting
from .stored_secrets import Copies


def claim(cluster: Cluster, sightings: Mapping[str, Sighting], copies: Copies) -> bool:
    """Also set the stale copies aside, out of the role secret's sight. False if another run has just claimed it."""
    folder, inventory, top = cluster.credentials_folder, cluster.credentials.inventory, cluster.credentials.top.path
    unmarked = [host for host, seen in sightings.items() if seen.map and not seen.map.get("cluster")]
    text = record_text(
        {
            "cluster": cluster.id,
            "inventory": str(inventory.files[0]),
            "relative": os.path.relpath(inventory.files[0], folder.path.resolve()),
            "addresses": dict(inventory.addresses),
            "unmarked": sorted(set(unmarked) - set(cluster.adopted)),
        }
    )
    try:
        with _guarded(top):
            if read_folder(folder.path).claim != folder.claim:
                return False
            if not (top / ".gitignore").exists():
                (top / ".gitignore").write_text("*\n")
            folder.path.mkdir(mode=0o700, exist_ok=True)
            for name in copies.stale:
                (folder.path / SET_ASIDE).mkdir(mode=0o700, exist_ok=True)
                (folder.path / name).replace(folder.path / SET_ASIDE / name)
            for name in set(folder.lost) - set(copies.lost):
                lost_mark(folder.path, name).unlink(missing_ok=True)
            for name in copies.lost:
                lost_mark(folder.path, name).touch()
            if read_text(folder.path / CLAIM) != text:
                (draft := folder.path / f"{CLAIM}.new").write_text(text)
                draft.replace(folder.path / CLAIM)
    except OSError as error:
        # From a read-only checkout, a cluster that needs no new copy can be deployed all the same.
        if copies.stale:
            fix = "Mend the permissions, or set rackrail_credentials_path."
            raise fault(f"cannot write to the credentials ({error})", fix) from error
    return True


@contextlib.contextmanager
def _guarded(folder: Path) -> Iterator[None]:
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    guard = os.open(folder, os.O_RDONLY)
    try:
        fcntl.flock(guard, fcntl.LOCK_EX)
        yield
    finally:
        os.close(guard)
