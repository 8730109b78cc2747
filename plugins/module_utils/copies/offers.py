"""A node's offer of a model, an image or compile caches, as a transient systemd unit. There is one at a time."""

from __future__ import annotations

import inspect
import json
import time
from collections.abc import Iterable
from pathlib import Path

from ..base import paths, systemd
from ..base.changes import Changes
from ..base.system import NodeError, attempt, read_text
from ..models.hashes import Hashes
from ..models.intake import MANIFEST, Expected, listed_sizes, read_manifest, sums_of
from . import server

UNIT = "rackrail-copy.service"
_REQUEST = paths.RUNTIME / "copy.json"
# For a run that is killed before it withdraws the offer.
_LIFETIME = "12h"


def offer(changes: Changes, address: str, token: str, path: str | None, image: str | None) -> int:
    """Return the port."""
    files = [MANIFEST, *listed_sizes(Path(path))] if path else []
    listing = listing_of(Path(path), files) if path else {}
    return serve(changes, {"address": address, "token": token, "path": path, "files": listing, "image": image})


def serve(changes: Changes, request: server.Offer) -> int:
    """Return the port."""
    withdraw()
    changes.write(_REQUEST.with_suffix(".py"), inspect.getsource(server), 0o600, secret=True)
    changes.write(_REQUEST, json.dumps(request), 0o600, secret=True)
    options = (f"--unit={UNIT}", "--collect", "--service-type=exec", f"--property=RuntimeMaxSec={_LIFETIME}")
    changes.run("systemd-run", *options, "/usr/bin/python3", "-I", str(_REQUEST.with_suffix(".py")), str(_REQUEST))
    changes.diffs.clear()
    while not (port := read_text(_REQUEST.with_suffix(".port"))):
        if not systemd.state(UNIT)["active"]:
            offered = request["path"] or request["image"]
            raise NodeError(f"{offered} cannot be offered on {request['address']}. See `journalctl -u {UNIT}`.")
        time.sleep(0.05)
    return int(port)


def listing_of(folder: Path, names: Iterable[str]) -> dict[str, Expected]:
    """What each file must be once it has arrived.

    This node's hash is the hub's, unless the file was edited here, and then the copy must have the edit too.
    """
    manifest, entries = read_manifest(folder), Hashes(folder).look()
    listing: dict[str, Expected] = {}
    for name in names:
        listing[name] = {"size": (folder / name).stat().st_size}
        if entry := entries.get(name):
            listing[name]["sha256"] = entry["sha256"]
        elif name in entries:
            listing[name] = {**listing[name], **sums_of(manifest, name)}
    return listing


def withdraw() -> None:
    attempt(["systemctl", "stop", UNIT])
    for suffix in (".json", ".py", ".port"):
        _REQUEST.with_suffix(suffix).unlink(missing_ok=True)
