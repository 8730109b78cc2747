"""Who is running a playbook, and whether an earlier run on this machine is over."""

import contextlib
import getpass
import os
import socket
import time
from pathlib import Path

from ...module_utils.base.run_lock import Run
from ...module_utils.base.system import digest, read_line


def run_of(pid: int) -> Run:
    machine, birth = _machine(), birth_of(pid)
    run_id, who = digest([machine, pid, birth]), f"{_user()}@{socket.gethostname()}"
    return {"machine": machine, "pid": pid, "birth": birth, "began": time.time(), "id": run_id, "who": who}


def birth_of(pid: int) -> str | None:
    """What tells a process from a later one with its id. None once it has ended, even if nobody has waited for it."""
    if Path("/proc/self/stat").exists():
        fields = (read_line(Path(f"/proc/{pid}/stat")) or "").rpartition(")")[2].split()
        return fields[19] if fields and fields[0] != "Z" else None
    with contextlib.suppress(PermissionError):
        try:
            os.kill(pid, 0)
        except ProcessLookupError:
            return None
    return ""


def has_ended(run: Run) -> bool:
    """A run on another machine cannot be looked at, so it counts as live until its lock expires."""
    return bool(run["machine"] == _machine() and birth_of(run["pid"]) != run["birth"])


def _machine() -> str:
    namespace = Path("/proc/self/ns/pid")
    processes = namespace.stat().st_ino if namespace.exists() else None
    return digest([socket.gethostname(), read_line(Path("/proc/sys/kernel/random/boot_id")), processes])


def _user() -> str:
    try:
        return getpass.getuser()
    except (KeyError, OSError):
        return str(os.getuid())
