"""The state of a folder that is, or should be, on shared storage."""

from __future__ import annotations

import contextlib
import os
import secrets
import socket
from collections.abc import Iterable
from pathlib import Path
from typing import TypedDict

from ..base.system import digest, read_record, read_text, record_text
from . import fstab
from .mounts import Mount, Silent, mount_of, split_source, while_answering

MARK = ".rackrail-share.json"


class Folder(TypedDict):
    """`silence` says why its file system could not be read. `writable` is for root, as the server sees it.

    `identity` is equal on two nodes if they see one folder.
    """

    real_path: str
    silence: str | None
    has_files: bool
    writable: bool
    marked: bool
    identity: str | None


def read_folders(paths: Iterable[str]) -> tuple[dict[str, Mount], dict[str, Folder]]:
    """A dead server is waited for once, however many of the paths are on it."""
    mounts: dict[str, Mount] = {}
    folders: dict[str, Folder] = {}
    silent: dict[str, Silent] = {}
    for path in sorted(set(paths)):
        silence = next((found for above, found in silent.items() if Path(path).is_relative_to(above)), None)
        if silence is None:
            try:
                mounts[path], folders[path] = mount_of(path), read_folder(path)
                continue
            except Silent as found:
                silence = silent[path] = found
                if found.mount["mount_point"] != "/":
                    silent[found.mount["mount_point"]] = found
        mounts[path] = silence.mount
        folders[path] = {**unread_folder(path), "silence": silence.cause}
    table = read_text(fstab.FILE) or ""
    return {path: named_as_in(table, mount) for path, mount in mounts.items()}, folders


def named_as_in(table: str, mount: Mount) -> Mount:
    """The kernel shows every mount of an export under the name by which its server was first called."""
    entry = fstab.entry_for(table, mount["mount_point"])
    if entry and mount["networked"] and entry.source != mount["source"]:
        (host, export), (shown_host, shown_export) = split_source(entry.source), split_source(mount["source"])
        if export == shown_export and _addresses(host) & _addresses(shown_host):
            return {**mount, "source": entry.source}
    return mount


def _addresses(host: str) -> set[object]:
    try:
        return {found[4][0] for found in socket.getaddrinfo(host.strip("[]"), None)}
    except (OSError, UnicodeError):
        return set()


def unread_folder(path: str) -> Folder:
    return {"real_path": path, "silence": None, "has_files": False, "writable": True, "marked": False, "identity": None}


def read_folder(path: str) -> Folder:
    return while_answering(path, lambda: _read(Path(os.path.realpath(path))))


def _read(folder: Path) -> Folder:
    found = unread_folder(str(folder))
    nearest = next(place for place in (folder, *folder.parents) if os.path.lexists(place))
    found["writable"] = os.access(nearest, os.W_OK | os.X_OK)
    with contextlib.suppress(FileNotFoundError, PermissionError):
        found["has_files"] = folder.is_file() or any(folder.iterdir())
        mark = read_record(folder / MARK) if folder.is_dir() else None
        found["marked"] = mark is not None
        # A copy of the share would have the mark too, but under another inode. Nothing can copy a time of change.
        status = (folder / MARK if mark else folder).stat()
        found["identity"] = digest([status.st_ino, mark["id"] if mark else status.st_ctime_ns])
    return found


def leave_mark(folder: Path) -> None:
    """All nodes may try at once. The server lets one link be made, and no node sees the file half written."""
    name = secrets.token_hex(16)
    draft = folder / f"{MARK}.{name}"
    draft.write_text(record_text({"id": name}))
    try:
        draft.chmod(0o644)
        with contextlib.suppress(FileExistsError):
            os.link(draft, folder / MARK)
    finally:
        draft.unlink()
