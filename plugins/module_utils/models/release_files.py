"""A release's own files: their record in its folder, and whether those on disk are still the same."""

from __future__ import annotations

import os
import time
from collections.abc import Iterable
from pathlib import Path
from typing import TypedDict

from ..base.system import attempt, read_line, read_record
from .content import differences, summary
from .hashes import Content, Hashes

RECORD = "model.json"


class Recorded(TypedDict):
    """`roots` has the model's folder, and what `args` names. `files` has the SHA-256 of each file in those."""

    roots: list[str]
    files: dict[str, str | None]


class ReleaseFiles(TypedDict):
    """A release from before there were records is judged by when it was written, and when its engine started."""

    recorded: Recorded | None
    written_at: float
    started_at: float | None


def read_recorded(folder: Path) -> Recorded | None:
    record = read_record(folder / RECORD)
    return {"roots": record["roots"], "files": record["files"]} if record else None


def read_release_files(folder: Path, unit: str | None = None) -> ReleaseFiles:
    """Nothing on the model's storage is touched. `unit` is given for the release that it runs."""
    recorded = read_recorded(folder)
    return {
        "recorded": recorded,
        "written_at": (folder / "release.json").stat().st_mtime,
        "started_at": _engine_start(unit) if unit and not recorded else None,
    }


def _engine_start(unit: str) -> float | None:
    supervisor = attempt(["systemctl", "show", "--property=MainPID", "--value", "--", unit]).stdout.strip()
    return oldest_child_start(int(supervisor)) if supervisor.isdigit() and int(supervisor) else None


def oldest_child_start(parent: int) -> float | None:
    ticks = []
    for path in Path("/proc").glob("[0-9]*/stat"):
        fields = (read_line(path) or "").rpartition(")")[2].split()
        if fields and int(fields[1]) == parent:
            ticks.append(int(fields[19]))
    if not ticks:
        return None
    return time.time() - time.clock_gettime(time.CLOCK_BOOTTIME) + min(ticks) / os.sysconf("SC_CLK_TCK")


def found_in(roots: Iterable[Hashes]) -> dict[str, str | None]:
    return {path: sha256 for root in roots for path, sha256 in root.files().items()}


def change_since(release: ReleaseFiles, contents: dict[str, Content]) -> str | None:
    """Why the files under these roots are not the release's. None too while only unread files could differ."""
    if recorded := release["recorded"]:
        found = {path: sha256 for content in contents.values() for path, sha256 in content["files"].items()}
        return summary(differences(recorded["files"], found))
    started = release["started_at"]
    since = max(release["written_at"], started or 0)
    times = {path: when for content in contents.values() for path, when in content["changed_at"].items()}
    # A moved folder counts as changed only while an engine runs, since a restart then removes the doubt.
    times |= {root: content["moved_at"] for root, content in contents.items() if started and root not in times}
    event = "its engine started" if started else "the release was made"
    return summary([f"{path} has changed since {event}" for path, when in sorted(times.items()) if when > since])
