"""One test's folder and processes on a node. systemd ends each process by itself if the controller never returns."""

from __future__ import annotations

import json
import os
import re
import shlex
import shutil
import subprocess
import time
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from ..base import paths
from ..base.system import SEARCH_PATH, NodeError, attempt, read_line, read_text

_START_SECONDS = 60
_ABANDONED_SECONDS = 2 * 86400


class Workspace:
    def __init__(self, run: str, lifetime: int) -> None:
        if not re.fullmatch(r"[0-9a-f]{8,32}", run):
            raise NodeError(f"{run!r} is not a run's id, which is 8 to 32 hexadecimal digits.")
        self.name, self.lifetime = f"rackrail-fabric-{run}", lifetime
        self.folder = paths.CACHES / f".fabric-{run}"
        paths.CACHES.mkdir(parents=True, exist_ok=True)
        self.folder.mkdir(mode=0o700, exist_ok=True)

    def start(
        self, job: str, argv: Sequence[str], *, env: Mapping[str, str] | None = None, files: Sequence[int] = ()
    ) -> None:
        """A scope, unlike a service, inherits `files`. The script keeps argv from systemd, which expands variables."""
        for stale in self.folder.glob(f"{job}.*"):
            stale.unlink()
        (self.folder / f"{job}.sh").write_text(f": >{job}.started\n{shlex.join(argv)}\necho $? >{job}.status\n")
        unit = f"--unit={self.name}-{job}-{time.time_ns()}"
        limits = [f"--property=RuntimeMaxSec={self.lifetime}", "--property=TimeoutStopSec=10"]
        with (self.folder / f"{job}.log").open("wb") as log:
            child = subprocess.Popen(
                ["systemd-run", "--quiet", "--scope", "--collect", unit, *limits, "sh", f"{job}.sh"],
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                cwd=self.folder,
                env={**os.environ, **(env or {}), "PATH": SEARCH_PATH},
                pass_fds=files,
                start_new_session=True,
            )
        deadline, started = time.monotonic() + _START_SECONDS, self.folder / f"{job}.started"
        while not started.exists() and child.poll() is None and time.monotonic() < deadline:
            time.sleep(0.01)
        if not started.exists():
            raise NodeError(f"systemd does not start the test: {self.log(job).strip() or 'no answer'}")

    def status(self, job: str) -> int | None:
        text = read_line(self.folder / f"{job}.status")
        return int(text) if text else None

    def has_started(self, job: str) -> bool:
        return (self.folder / f"{job}.started").exists()

    def is_running(self, job: str) -> bool:
        deadline = (self.folder / f"{job}.started").stat().st_mtime + self.lifetime
        return self.status(job) is None and time.time() < deadline

    def wait(self, job: str) -> int | None:
        """None if the job has run out of time."""
        while self.is_running(job):
            time.sleep(0.1)
        return self.status(job)

    def log(self, job: str) -> str:
        return (self.folder / f"{job}.log").read_text(errors="replace")

    def stop(self) -> None:
        attempt(["systemctl", "stop", f"{self.name}-*.scope"])

    def keep(self, measurements: Iterable[Mapping[str, object]]) -> None:
        with self._measured.open("a") as stream:
            stream.writelines(json.dumps(measurement) + "\n" for measurement in measurements)

    def measurements(self) -> list[dict[str, Any]]:
        return [json.loads(line) for line in (read_text(self._measured) or "").splitlines()]

    def clear(self) -> None:
        self.stop()
        shutil.rmtree(self.folder)
        for other in paths.CACHES.glob(".fabric-*"):
            if other.stat().st_mtime < time.time() - _ABANDONED_SECONDS:
                shutil.rmtree(other, ignore_errors=True)

    @property
    def _measured(self) -> Path:
        return self.folder / "measured.jsonl"
