"""One run at a time on a node: a record that the run renews for as long as it lives."""

from __future__ import annotations

import contextlib
import fcntl
import os
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from . import paths
from .system import read_line, read_record, record_text

FOLDER = paths.RUNTIME / "runs"
# A reboot empties FOLDER. The lock cannot live here alone, since it must work with a full disk.
# It is not with the node's state, which a run that is refused leaves untouched.
KEPT = Path("/var/spool/rackrail")
RENEW_SECONDS = 15
# By the node's own clock, which the controllers' need not match.
EXPIRY_SECONDS = 60
# After a reboot, logins may be refused for as long as the boot waits for a mount.
_AFTER_REBOOT_SECONDS = 180
# A live run would have been back by then, so what is kept is left over.
_BOOT_SECONDS = 900
# The time since the boot dates a renewal, because a new node's clock is often set while a run has it.
_UPTIME = Path("/proc/uptime")
_RENEW = (
    'mkdir -p "$0" && cd "$0" && printf %s "$2" >"$1" && cat "$3" >"$1.new" && '
    'mv "$1.new" "$1.renewed" && mv "$1" "$1.json"'
)


def is_held() -> bool:
    """Whether a live run has this node. It needs root."""
    if not FOLDER.exists() and any(KEPT.glob("*.json")):
        with _guarded():
            return any(map(_is_live, FOLDER.glob("*.json")))
    return any(map(_is_live, FOLDER.glob("*.json")))


def take(run: dict[str, Any], ended: list[str]) -> dict[str, Any] | None:
    """Return the run that has the node, if it is another. `ended` are the ids of runs that are known to be over."""
    with _guarded():
        for path in FOLDER.glob("*.json"):
            if path.stem in ended or not _is_live(path):
                for file in _files_of(path.stem):
                    file.unlink(missing_ok=True)
            elif path.stem != run["id"] and (other := read_record(path)):
                return other
        _replace(FOLDER / f"{run['id']}.json", record_text(run))
        return None


def keep(run: dict[str, Any]) -> None:
    """Have a lock that was taken outlast a change of the clock, and a reboot."""
    _replace(FOLDER / f"{run['id']}.renewed", str(_uptime()))
    with contextlib.suppress(OSError):
        KEPT.mkdir(parents=True, exist_ok=True)
        for path in KEPT.glob("*"):
            path.unlink()
        _replace(KEPT / f"{run['id']}.json", record_text(run), durably=True)


def renewal(run: dict[str, Any]) -> list[str]:
    """A command, since a module takes several times as long and a run may have thousands of nodes."""
    return ["sh", "-c", _RENEW, str(FOLDER), run["id"], record_text(run), str(_UPTIME)]


def release(run: dict[str, Any]) -> list[str]:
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
    """The first to come after a reboot brings the lock back."""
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
    for path in KEPT.glob("*.json") if _since_boot() < _BOOT_SECONDS else ():
        if text := read_line(path):
            (draft / path.name).write_text(text)
            (draft / f"{path.stem}.renewed").write_text(str(_uptime() + _AFTER_REBOOT_SECONDS - EXPIRY_SECONDS))
    # It fails if the run's own renewal has come first.
    with contextlib.suppress(OSError):
        draft.rename(FOLDER)


def _replace(path: Path, text: str, *, durably: bool = False) -> None:
    draft = path.with_suffix(".draft")
    with draft.open("w") as stream:
        stream.write(text)
        if durably:
            stream.flush()
            os.fsync(stream.fileno())
    draft.replace(path)


def _uptime() -> float:
    return float(_UPTIME.read_text().split()[0])


def _since_boot() -> float:
    """By the first process, since a container has its host's clock."""
    ticks = int(Path("/proc/1/stat").read_text().rpartition(")")[2].split()[19])
    return time.clock_gettime(time.CLOCK_BOOTTIME) - ticks / os.sysconf("SC_CLK_TCK")
