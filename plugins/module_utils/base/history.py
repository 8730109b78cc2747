"""What has happened on a node, and who did it: one JSON line for each event."""

from __future__ import annotations

import contextlib
import json
import time
from typing import Literal, TypedDict

from . import paths, run_lock
from .changes import Changes
from .system import FORMAT, read_text, replacing

Kind = Literal["release", "door", "gateway", "maintenance", "hardware", "catch-up", "upgrade", "prune"]
# Years of ordinary changes. Past it, the older half goes.
_MOST_BYTES = 4 * 2**20
THE_NODE = "the node"


class Event(TypedDict):
    """`time` is in seconds since 1970. `run` is the id of the run that caused it, if one did."""

    time: float
    who: str
    run: str | None
    kind: Kind
    subject: str
    text: str


def note(changes: Changes, kind: Kind, subject: str, text: str) -> None:
    """A change that a run makes, or that the node makes for a run that was cut off."""
    if not changes.check_mode:
        _append(kind, subject, text, run_lock.holder())


def observe(kind: Kind, subject: str, text: str) -> None:
    """What the node has seen or done by itself."""
    _append(kind, subject, text, None)


def _append(kind: Kind, subject: str, text: str, run: run_lock.Run | None) -> None:
    who, run_id = (run["who"], run["id"]) if run else (THE_NODE, None)
    event = Event(time=time.time(), who=who, run=run_id, kind=kind, subject=subject, text=text)
    # A full disk is no reason to fail the change itself.
    with contextlib.suppress(OSError):
        # The line break comes first, so that a line that a power cut left half written spoils no other.
        with paths.HISTORY.open("a") as stream:
            stream.write("\n" + json.dumps({**event, "format": FORMAT}))
        if paths.HISTORY.stat().st_size > _MOST_BYTES:
            lines = (read_text(paths.HISTORY) or "").splitlines()
            with replacing(paths.HISTORY) as draft:
                draft.write_text("\n".join(lines[len(lines) // 2 :]))


def read() -> list[Event]:
    events = []
    for line in (read_text(paths.HISTORY) or "").splitlines():
        with contextlib.suppress(ValueError):
            event = json.loads(line)
            del event["format"]
            events.append(event)
    return events
