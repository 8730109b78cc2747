"""Which file system a path is on, and looking at one whose server may be dead.

A call on a dead NFS mount never returns. It is made in a thread that is left behind, and ends with the process.
"""

from __future__ import annotations

import contextlib
import os
import posixpath
import re
from collections.abc import Callable
from concurrent import futures
from pathlib import Path, PurePosixPath
from typing import TypedDict, TypeVar

from ..base.system import NodeError
from ..base.threads import in_background

PATIENCE_SECONDS = 20
_NETWORK_KINDS = re.compile(r"nfs4?|lustre|gpfs|beegfs|ceph|wekafs|cifs|smb3|panfs|fuse\.(glusterfs|juicefs|ceph-fuse)")

T = TypeVar("T")


class Mount(TypedDict):
    mount_point: str
    source: str
    networked: bool


class Silent(NodeError):
    """A file system does not answer."""

    def __init__(self, mount: Mount, how: str) -> None:
        self.mount = mount
        source = f" from {mount['source']}" if mount["networked"] else ""
        self.cause = f"the mount on {mount['mount_point']}{source} {how}"
        super().__init__(f"{self.cause}. Check that its server is up, and that this node reaches it.")


def unescape(field: str) -> str:
    """The kernel's mount table, fstab and exports all write a space as \\040."""
    raw = re.sub(rb"\\([0-3][0-7]{2})", lambda code: bytes([int(code[1], 8)]), os.fsencode(field))
    return os.fsdecode(raw)


def escape(text: str, also: str = "") -> str:
    """systemd reads fstab with glibc, which knows no other escapes than these four."""
    return "".join(f"\\{ord(letter):03o}" if letter in f" \t\n\\{also}" else letter for letter in text)


def split_source(source: str) -> tuple[str, str]:
    host, __, export = source.partition(":/")
    return host.lower(), posixpath.normpath("/" + export.lstrip("/"))


def mount_of(path: str) -> Mount:
    """Raises Silent rather than hang."""
    real = require_answer(path)
    return find_mount(real, _mount_table())


def find_mount(path: str, mount_table: str) -> Mount:
    found: Mount = {"mount_point": "/", "source": "", "networked": False}
    for line in mount_table.splitlines():
        source, point, kind = map(unescape, line.split(" ")[:3])
        if PurePosixPath(path).is_relative_to(point) and len(point) >= len(found["mount_point"]):
            found = {"mount_point": point, "source": source, "networked": bool(_NETWORK_KINDS.fullmatch(kind))}
    return found


def _mount_table() -> str:
    return os.fsdecode(Path("/proc/self/mounts").read_bytes())


def require_answer(path: str) -> str:
    """Ask the file system that a path is on, or would be on, for a sign of life. Return the path without links."""
    reached = [path]

    def ask() -> None:
        # Link by link, so that what hangs can be named. Unlike stat, statvfs is never answered from a cache.
        folder = "/"
        for name in PurePosixPath(path).parts[1:]:
            reached[0] = str(Path(folder, name))
            with contextlib.suppress(OSError):
                reached[0] = str(folder / Path(reached[0]).readlink())
            folder = reached[0] = os.path.realpath(reached[0])
            with contextlib.suppress(FileNotFoundError, NotADirectoryError, PermissionError):
                os.statvfs(folder)

    asking = in_background(ask)
    if not futures.wait([asking], PATIENCE_SECONDS).done:
        raise Silent(find_mount(reached[0], _mount_table()), f"gives no answer in {PATIENCE_SECONDS} s")
    if isinstance(error := asking.exception(), OSError):
        raise Silent(find_mount(reached[0], _mount_table()), f"fails ({error.strerror})") from error
    asking.result()
    return reached[0]


def while_answering(path: str, read: Callable[[], T]) -> T:
    """A large model on a busy server may take minutes to check, so the limit is on silence and not on the work."""

    def read_afresh() -> T:
        # NFS remembers for a minute that a name was absent, unless its folder is opened. A peer may just have made it.
        for folder in (*reversed(Path(path).parents), Path(path)):
            with contextlib.suppress(OSError):
                os.close(os.open(folder, os.O_RDONLY | os.O_DIRECTORY))
        return read()

    reading = in_background(read_afresh)
    while not futures.wait([reading], PATIENCE_SECONDS / 4).done:
        require_answer(path)
    return reading.result()
