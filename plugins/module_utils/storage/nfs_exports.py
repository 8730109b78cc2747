"""One NFS export, in a file of our own. Other exports are neither edited nor loaded again."""

from __future__ import annotations

import os
import posixpath
import re
from collections.abc import Iterable
from pathlib import Path
from typing import TypedDict

from ..base import systemd
from ..base.changes import Changes
from ..base.system import NodeError, read_text
from .mounts import escape, unescape
from .nfs_client import Obstacle

FILE = Path("/etc/exports.d/rackrail.exports")
UNIT = "nfs-server.service"
OPTIONS = "rw,sync,root_squash,no_subtree_check"
_ACTIVE = Path("/var/lib/nfs/etab")
_SQUASHED_ROOT = 65534
_SPECIAL = '#"\r'

Exports = dict[str, list[str]]


class ServerState(TypedDict):
    """`active` has the clients of each path that is served now, and `others` the file of each one that is not ours."""

    file: str | None
    active: Exports
    others: dict[str, str]
    running: bool


def parse(text: str) -> Exports:
    found: Exports = {}
    for line in text.replace("\\\n", " ").split("\n"):
        words = re.findall(r'"[^"]*"|[^ \t\r]+', re.sub(r"(^|[ \t])#.*", "", line))
        if words:
            clients = (word.partition("(")[0] or "*" for word in words[1:] if not word.startswith("-"))
            found.setdefault(posixpath.normpath(unescape(words[0].strip('"'))), []).extend(clients)
    return found


def text_of(path: str, clients: Iterable[str]) -> str | None:
    """A path with no client would be exported to everyone."""
    listed = " ".join(f"{client}({OPTIONS})" for client in sorted(set(clients)))
    return f"# Written by Rackrail.\n{escape(path, also=_SPECIAL)} {listed}\n" if listed else None


def read_server() -> ServerState:
    ours = read_text(FILE)
    files = [Path("/etc/exports"), *(path for path in sorted(FILE.parent.glob("*.exports")) if path != FILE)]
    return {
        "file": ours,
        "active": parse(read_text(_ACTIVE) or ""),
        "others": {export: str(path) for path in files for export in parse(read_text(path) or "")},
        "running": bool(ours) and systemd.is_active_and_enabled(UNIT),
    }


def differs(path: str, clients: list[str], state: ServerState) -> bool:
    if not clients:
        return state["file"] is not None
    if path in state["others"]:
        raise Obstacle(
            f"{state['others'][path]} exports {path} already, with its own options",
            "Remove that line, or leave the export to it and only mount the share.",
        )
    served = set(state["active"].get(path, []))
    return state["file"] != text_of(path, clients) or served != set(clients) or not state["running"]


def provide(changes: Changes, path: str, clients: list[str]) -> None:
    """With no clients, withdraw the export. The folder stays."""
    if clients and not (path.startswith("/") and path.strip("/")):
        raise NodeError(f"Cannot export {path!r}. Give the full path of a folder.")
    for client in clients:
        if not re.fullmatch(r"\w[\w./-]*", client, re.ASCII):
            raise NodeError(f"Cannot export to {client!r}. Give an IPv4 address, a subnet or a host's name.")
    path, state = posixpath.normpath(path), read_server()
    text = text_of(path, clients)
    if text and not os.path.lexists(path):
        changes.note(path, "absent\n", "present\n")
        changes.make_folder(Path(path))
        if not changes.check_mode:
            os.chown(path, _SQUASHED_ROOT, _SQUASHED_ROOT)
    elif text and os.path.realpath(path) != path:
        raise Obstacle(f"{path} is reached through a link", f"Export {os.path.realpath(path)}.")
    if not differs(path, clients, state):
        return

    for export in {*parse(state["file"] or ""), *([path] if text else [])}.difference(state["others"]):
        for client in state["active"].get(export, []):
            if export != path or client not in clients:
                changes.run("exportfs", "-u", f"{client}:{export}")
    if text is None:
        changes.remove(FILE)
        return
    changes.write(FILE, text, 0o644)
    systemd.enable(changes, UNIT)
    systemd.start(changes, UNIT)
    changes.run("exportfs", "-i", "-o", OPTIONS, *(f"{client}:{path}" for client in clients))
