"""Every process of a lab lives under one cgroup of its own.

The lab's namespaces and mounts are held by those processes alone, so emptying the cgroup removes them all.
"""

import contextlib
import os
import signal
import subprocess
import time
from pathlib import Path

from rackrail.errors import LabError
from rackrail.lab.commands import Argv
from rackrail.lab.state import Lab


def hierarchy() -> Path:
    for line in Path("/proc/self/mounts").read_text().splitlines():
        _, mount_point, kind, *_ = line.split()
        if kind == "cgroup2":
            return Path(mount_point)
    raise LabError("The lab needs a mounted cgroup2 hierarchy, and this machine has none.")


def group(lab: Lab, *names: str) -> Path:
    return hierarchy().joinpath(f"rackrail-lab-{lab.id}", *names)


def spawn(cgroup: Path, log: Path, argv: Argv) -> None:
    """Start a process that outlives us."""
    _create(cgroup)
    enter = 'echo $$ > "$0/cgroup.procs" && exec "$@"'
    with log.open("ab") as output:
        command: Argv = ["setsid", "--fork", "sh", "-c", enter, cgroup, *argv]
        subprocess.run(command, stdin=subprocess.DEVNULL, stdout=output, stderr=output, cwd="/", check=True)


def _create(cgroup: Path) -> None:
    """Hand the machine's controllers down, for the nodes' systemd and Docker."""
    if not cgroup.parent.exists():
        _create(cgroup.parent)
        for controller in (cgroup.parent / "cgroup.controllers").read_text().split():
            with contextlib.suppress(OSError):
                (cgroup.parent / "cgroup.subtree_control").write_text(f"+{controller}")
    cgroup.mkdir(exist_ok=True)


def processes(cgroup: Path) -> list[int]:
    found: list[int] = []
    for folder, _, _ in os.walk(cgroup):
        with contextlib.suppress(OSError):
            found += map(int, Path(folder, "cgroup.procs").read_text().split())
    # The kernel lists a process that it cannot name to us as 0, which kill() takes for our own process group.
    return [pid for pid in found if pid]


def destroy(cgroup: Path) -> None:
    """Kill all that is in a cgroup and below it, and remove it."""
    deadline, killed = time.monotonic() + 60, processes(cgroup)
    while cgroup.exists():
        for pid in processes(cgroup):
            with contextlib.suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL)
        for folder, _, _ in os.walk(cgroup, topdown=False):
            with contextlib.suppress(OSError):
                Path(folder).rmdir()
        if time.monotonic() > deadline:
            raise LabError(f"These processes of the lab do not end: {processes(cgroup)}. Run `lab down` again.")
        time.sleep(0.05)
    # A dead process holds its PID namespace until init collects it, and not every init is quick.
    deadline = time.monotonic() + 5
    while time.monotonic() < deadline and any(Path(f"/proc/{pid}").exists() for pid in killed):
        time.sleep(0.05)
