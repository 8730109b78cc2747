"""One run at a time on a node: a record that the run renews for as long as it lives."""

from __future__ import annotations

import contextlib
import fcntl
import os
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import TypedDict

from . import paths
from .system import read_line, read_stored, record_text, replacing

FOLDER = paths.RUNTIME / "runs"
# A reboot empties FOLDER. The lock cannot live here alone, since it must work with a full disk.
# It is outside paths.STATE, so that a run that is refused leaves that folder untouched.
KEPT = Path("/var/spool/rackrail")
RENEW_SECONDS = 15
# By the node's own clock, which the controllers' need not match.
EXPIRY_SECONDS = 60
# After a reboot, logins may be refused for as long as the boot waits for a mount.
_AFTER_REBOOT_SECONDS = 180
# A live run would have reconnected this long after a boot, so a lock that is still in KEPT is stale.
_BOOT_SECONDS = 900
# Renewals are dated by the uptime, because a new node's clock is often set while a run holds the lock.
_UPTIME = Path("/proc/uptime")
_RENEW = (
    'mkdir -p "$0" && cd "$0" && printf %s "$2" >"$1" && cat "$3" >"$1.new" && '
    'mv "$1.new" "$1.renewed" && mv "$1" "$1.json"'
)


class Run(TypedDict):
    """`machine`, `pid` and `birth` identify the controller's process. `who` and `began` are for messages."""

    id: str
    machine: str
    pid: int
    birth: str | None
    who: str
    began: float


def is_held() -> bool:
    """Whether a live run has this node. It needs root."""
    return _live_record() is not None


def holder() -> Run | None:
    record = _live_record()
    return read_stored(record, Run) if record else None


def watch_for_takeover() -> Callable[[], bool]:
    """Returns a test of whether the lock has since been lost, or taken by another run.

    A module outlives a run that is interrupted, and must not go on beside the watchdog or the next run.
    """
    record = _live_record()
    return lambda: _live_record() != record


def _live_record() -> Path | None:
    is_rebooted = not FOLDER.exists() and any(KEPT.glob("*.json"))
    with _guarded() if is_rebooted else contextlib.nullcontext():
        return next(filter(_is_live, FOLDER.glob("*.json")), None)


def take(run: Run, ended: list[str]) -> Run | None:
    """Return the run that has the node, if it is another. `ended` are the ids of runs that are known to be over."""
    with _guarded():
        for path in FOLDER.glob("*.json"):
            if path.stem in ended or not _is_live(path):
                for file in _files_of(path.stem):
                    file.unlink(missing_ok=True)
            elif path.stem != run["id"] and (other := read_stored(path, Run)):
                return other
        _write(FOLDER / f"{run['id']}.json", record_text(run))
        return None


def keep(run: Run) -> None:
    """Make a lock that has just been taken survive a change of the clock, and a reboot."""
    _write(FOLDER / f"{run['id']}.renewed", str(_uptime()))
    with contextlib.suppress(OSError):
        KEPT.mkdir(parents=True, exist_ok=True)
        for path in KEPT.glob("*"):
            path.unlink()
        _write(KEPT / f"{run['id']}.json", record_text(run), durably=True)


def renewal(run: Run) -> list[str]:
    """A command, since a module takes several times as long and a run may have thousands of nodes."""
    return ["sh", "-c", _RENEW, str(FOLDER), run["id"], record_text(run), str(_UPTIME)]


def release(run: Run) -> list[str]:
    return ["rm", "-f", *map(str, _files_of(run["id"]))]


def _files_of(run_id: str) -> list[Path]:
    return [KEPT / f"{run_id}.json", FOLDER / f"{run_id}.json", FOLDER / f"{run_id}.renewed"]


def _is_live(record: Path) -> bool:
    if renewed := read_line(record.with_suffix(".renewed")):
        return _uptime() - float(renewed.split()[0]) <= EXPIRY_SECONDS
    try:
        return time.time() - record.stat().st_mtime <= EXPIRY_SECONDS
    except FileNotFoundError:
        return False


@contextlib.contextmanager
def _guarded() -> Iterator[None]:
    """Let one process at a time look at the locks. The first after a reboot restores them from KEPT."""
    FOLDER.parent.mkdir(parents=True, exist_ok=True)
    guard = os.open(FOLDER.parent, os.O_RDONLY)
    try:
        fcntl.flock(guard, fcntl.LOCK_EX)
        if not FOLDER.exists():
            _restore()
        yield
    finally:
        os.close(guard)


def _restore() -> None:
    # The folder appears whole, so that whoever looks meanwhile never finds it without the lock.
    draft = FOLDER.with_suffix(".new")
    draft.mkdir(mode=0o700, exist_ok=True)
    for path in KEPT.glob("*.json"):
        if _since_boot() < _BOOT_SECONDS and (text := read_line(path)):
            (draft / path.name).write_text(text)
            (draft / f"{path.stem}.renewed").write_text(str(_uptime() + _AFTER_REBOOT_SECONDS - EXPIRY_SECONDS))
    # It fails if the run's own renewal has come first.
    with contextlib.suppress(OSError):
        draft.rename(FOLDER)


def _write(path: Path, text: str, *, durably: bool = False) -> None:
    with replacing(path, durably=durably) as draft:
        draft.write_text(text)


def _uptime() -> float:
    return float(_UPTIME.read_text().split()[0])


def _since_boot() -> float:
    """By the first process, since a container has its host's clock."""
    ticks = int(Path("/proc/1/stat").read_text().rpartition(")")[2].split()[19])
    return time.clock_gettime(time.CLOCK_BOOTTIME) - ticks / os.sysconf("SC_CLK_TCK")
