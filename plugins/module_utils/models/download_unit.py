"""A model's download, and the reading of its files, as transient systemd units that outlive the SSH connection."""

from __future__ import annotations

import contextlib
import json
from collections.abc import Mapping
from pathlib import Path
from types import ModuleType

from ..base import paths, systemd
from ..base.changes import Changes
from ..base.programs import name_on_node, package_files
from ..base.system import NodeError, digest, read_text, tries
from ..storage.mounts import while_answering
from . import hashes as model_hashes
from . import hub_download, intake, s3_download
from .intake import INCOMING, S3

POLL_SECONDS = 10
_ENTRY = """\
import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parent))
from {module} import main

main(Path(sys.argv[1]))
"""


class TransientUnit:
    kind: str
    program: ModuleType

    def __init__(self, folder: Path) -> None:
        name = f"{self.kind}-{digest(str(folder))}"
        self._folder, self._unit = folder, f"rackrail-{name}.service"
        self._request = paths.RUNTIME / name / "request.json"

    def outlasts(self, seconds: float) -> bool:
        return all(systemd.state(self._unit)["active"] for __ in tries(seconds, 0.25))

    def start(self, changes: Changes, python: str, request: Mapping[str, object]) -> None:
        entry = self._request.with_name("run.py")
        for suffix in (".error", ".progress"):
            self._request.with_suffix(suffix).unlink(missing_ok=True)
        for name, source in package_files(self.program).items():
            changes.write(entry.parent / name, source, 0o644, secret=True)
        changes.write(entry, _ENTRY.format(module=name_on_node(self.program)), 0o644, secret=True)
        changes.write(self._request, json.dumps({**request, "path": str(self._folder)}), 0o600, secret=True)
        options = (f"--unit={self._unit}", "--collect", "--service-type=exec", f"--setenv=HOME={paths.CACHES}/.hub")
        changes.run("systemd-run", *options, python, "-I", "-B", str(entry), str(self._request))
        changes.diffs.clear()

    def error(self) -> str | None:
        return read_text(self._request.with_suffix(".error"))

    def advice(self) -> str:
        return f"See `journalctl -u {self._unit}`, and run again."


class Download(TransientUnit):
    kind = "download"

    def start(self, changes: Changes, python: str, request: Mapping[str, object]) -> None:
        from_s3 = str(request["id"]).startswith(S3)
        self.program = s3_download if from_s3 else hub_download
        super().start(changes, python, {**request, "token": None} if from_s3 else request)

    def progress(self) -> str:
        return while_answering(str(self._folder), self._progress)

    def _progress(self) -> str:
        sizes = intake.listed_sizes(self._folder)
        if not sizes:
            return "asking for the list of files"
        whole = [place / name for place in (self._folder, self._folder / INCOMING) for name in sizes]
        done = 0
        for path in [*whole, *self._folder.glob(hub_download.PARTIAL_FILES)]:
            with contextlib.suppress(FileNotFoundError):
                done += path.stat().st_size
        total = max(sum(sizes.values()), 1)
        return f"{done / 2**30:.1f} of {total / 2**30:.1f} GiB ({min(done / total, 1):.0%})"


class Hashing(TransientUnit):
    kind, program = "hash", intake

    def advance(self, changes: Changes, *, may_start: bool, from_depot: bool = False) -> str | None:
        """Return how far it has come, or None once nothing is left to read."""
        if self.outlasts(POLL_SECONDS):
            return read_text(self._request.with_suffix(".progress")) or "begun"
        if not (left := while_answering(str(self._folder), lambda: self._left(from_depot))):
            # A damaged file from a depot has been deleted, so it is not among those that are left.
            if from_depot and not may_start and (error := self.error()):
                self._request.with_suffix(".error").unlink()
                raise NodeError(error)
            return None
        if not may_start:
            raise NodeError(self.error() or f"{self._folder / left[0]} is changing, or cannot be read. {self.advice()}")
        self.start(changes, "/usr/bin/python3", {"from_depot": from_depot})
        return self.advance(changes, may_start=False, from_depot=from_depot)

    def _left(self, from_depot: bool) -> list[str]:
        return intake.waiting_files(self._folder) if from_depot else model_hashes.Hashes(self._folder).unread()
