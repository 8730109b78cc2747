"""Keeping what is behind on a host from serving. Only a run that has brought it up to date lifts that.

A door's unit does not start while it has a file in FOLDER. A replica is kept drained by the watchdog.
"""

from __future__ import annotations

import contextlib
import fcntl
from collections.abc import Iterator
from pathlib import Path

from . import history, paths
from .changes import Changes
from .system import read_record, record_text, replacing

FOLDER = paths.RUNTIME / "closed"
UNSURE = FOLDER / ".unsure"
_RECORD = paths.ROSTER / "behind.json"


def unit_lines(name: str) -> tuple[str, str]:
    """For the [Unit] section of what is to stay closed under that name. The watchdog closes it before it can start."""
    return "After=rackrail-watchdog.service", f"ConditionPathExists=!{flag(name)}"


def flag(name: str) -> Path:
    return FOLDER / name


def read() -> tuple[int, list[str]]:
    """The `since` of the last entry that this host has taken, and what is behind."""
    record = read_record(_RECORD) or {}
    return record.get("heard", 0), record.get("behind", [])


def write(heard: int, behind: list[str]) -> None:
    with replacing(_RECORD, durably=True) as draft:
        draft.write_text(record_text({"heard": heard, "behind": behind}))


@contextlib.contextmanager
def guarded() -> Iterator[None]:
    """A run and the watchdog both change it."""
    with (paths.ROSTER / ".guard").open("w") as guard:
        fcntl.flock(guard, fcntl.LOCK_EX)
        yield


def lift(changes: Changes, subject: str, *files: Path) -> None:
    """`files` are those that have kept it from serving."""
    if changes.check_mode or subject not in read()[1]:
        return
    with guarded():
        heard, behind = read()
        write(heard, [other for other in behind if other != subject])
        for file in files:
            file.unlink(missing_ok=True)
    changes.note(subject, "behind\n", "caught up\n")
    history.note(changes, "catch-up", subject, "has caught up")
