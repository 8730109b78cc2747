"""One run at a time on a node: a record that the run renews for as long as it lives."""

from __future__ import annotations

import fcntl
import os
import time
from typing import Any

from . import paths
from .system import read_record, record_text

FOLDER = paths.RUNTIME / "runs"
RENEW_SECONDS = 15
# By the node's own clock, which the controllers' need not match.
EXPIRY_SECONDS = 60


def take(run: dict[str, Any], ended: list[str]) -> dict[str, Any] | None:
    """Return the run that has the node, if it is another. `ended` are the ids of runs that are known to be over."""
    FOLDER.mkdir(mode=0o700, parents=True, exist_ok=True)
    guard = os.open(FOLDER, os.O_RDONLY)
    try:
        fcntl.flock(guard, fcntl.LOCK_EX)
        for path in FOLDER.glob("*.json"):
            try:
                is_over = path.stem in ended or time.time() - path.stat().st_mtime > EXPIRY_SECONDS
            except FileNotFoundError:
                continue
            if is_over:
                path.unlink(missing_ok=True)
            elif path.stem != run["id"] and (other := read_record(path)):
                return other
        draft = FOLDER / run["id"]
        draft.write_text(record_text(run))
        draft.replace(f"{draft}.json")
        return None
    finally:
        os.close(guard)


def is_held() -> bool:
    return any(time.time() - path.stat().st_mtime <= EXPIRY_SECONDS for path in FOLDER.glob("*.json"))
