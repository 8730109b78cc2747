"""A node's offer of a model or an image, as a transient systemd unit. There is one at a time."""

from __future__ import annotations

import inspect
import json
import time
from pathlib import Path

from .. import paths, units
from ..changes import Changes
from ..hub_download import MANIFEST
from ..system import NodeError, attempt, read_record, read_text
from . import server

UNIT = "rackrail-copy.service"
_REQUEST = paths.RUNTIME / "copy.json"
# For a run that is killed before it withdraws the offer.
_LIFETIME = "12h"


def offer(changes: Changes, address: str, token: str, path: str | None, image: str | None) -> int:
    """Return the port."""
    withdraw()
    files = [MANIFEST, *(read_record(Path(path, MANIFEST)) or {}).get("files", ())] if path else []
    request = {"address": address, "token": token, "path": path, "files": files, "image": image}
    changes.write(_REQUEST.with_suffix(".py"), inspect.getsource(server), 0o600, secret=True)
    changes.write(_REQUEST, json.dumps(request), 0o600, secret=True)
    options = (f"--unit={UNIT}", "--collect", "--service-type=exec", f"--property=RuntimeMaxSec={_LIFETIME}")
    changes.run("systemd-run", *options, "/usr/bin/python3", "-I", str(_REQUEST.with_suffix(".py")), str(_REQUEST))
    changes.diffs.clear()
    while not (port := read_text(_REQUEST.with_suffix(".port"))):
        if not units.state(UNIT)["active"]:
            raise NodeError(f"{path or image} cannot be offered on {address}. See `journalctl -u {UNIT}`.")
        time.sleep(0.05)
    return int(port)


def withdraw() -> None:
    attempt(["systemctl", "stop", UNIT])
    for suffix in (".json", ".py", ".port"):
        _REQUEST.with_suffix(suffix).unlink(missing_ok=True)
