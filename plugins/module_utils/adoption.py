"""Removing what another cluster has put on a node, so that the next cluster inherits none of its secrets."""

from __future__ import annotations

import time

from .base import paths
from .base.changes import Changes
from .door import front_door
from .gateway import installation as gateway
from .roster import standing
from .service import releases
from .webui import files as webui
from .webui import rollout as webui_rollout


def leave_cluster(changes: Changes) -> None:
    """Models, images and venvs stay. So do the chat UI's accounts and chats, under another name."""
    releases.drain(changes, dict.fromkeys(releases.replica_names()))
    for replica in releases.replica_names():
        releases.leave(changes, replica)
    for service in front_door.door_names():
        front_door.remove(changes, service)
    gateway.forget(changes)
    standing.forget(changes)
    changes.remove(paths.AUTHORITY.parent)
    webui_rollout.remove(changes)
    if webui.DATA.exists():
        kept = paths.STATE / time.strftime("webui-until-%Y%m%d-%H%M%S")
        changes.note(str(webui.DATA), "present\n", f"moved to {kept}\n")
        if not changes.check_mode:
            webui.DATA.rename(kept)
    changes.remove(webui.FOLDER)
