"""Keeps a supervisor from starting its release on files that are no longer the release's own.

That holds for a service's only replica too: new weights have not been verified, and may be half written.
"""

from __future__ import annotations

import threading
from pathlib import Path

from ..base.system import NodeError
from ..models.content import differences, in_doubt, summary
from ..models.hashes import Hashes, Meter
from ..models.release_files import found_in, read_recorded

_PATIENCE_SECONDS = 10


class FileCheck:
    """It looks and reads in threads, since a dead share hangs, and a large model takes minutes."""

    def __init__(self, release_folder: Path) -> None:
        recorded = read_recorded(release_folder)
        self._recorded = recorded["files"] if recorded else {}
        self._roots = [Hashes(Path(root)) for root in recorded["roots"]] if recorded else []
        self._looking: threading.Thread | None = None
        self._reading: threading.Thread | None = None
        self._read_error = ""

    def need(self) -> str | None:
        if not self._roots:
            return None
        verdicts: list[str | None] = []
        if not (self._looking and self._looking.is_alive()):
            self._looking = threading.Thread(target=lambda: verdicts.append(self._look()), daemon=True)
            self._looking.start()
            self._looking.join(_PATIENCE_SECONDS)
        return verdicts[0] if verdicts else f"the storage to show {self._roots[0].root}"

    def _look(self) -> str | None:
        try:
            found = found_in(self._roots)
        except OSError as error:
            return f"the storage to show {error.filename} ({error.strerror})"
        if change := summary(differences(self._recorded, found)):
            return f"its own files: {change}. Put that back, or deploy to make a release of the new files"
        if not (unread := in_doubt(self._recorded, found)):
            return None
        if not (self._reading and self._reading.is_alive()):
            self._reading = threading.Thread(target=self._read, daemon=True)
            self._reading.start()
        return f"{unread[0]} to be read again, as it may have changed{self._read_error}"

    def _read(self) -> None:
        try:
            for root in self._roots:
                root.read(Meter())
            self._read_error = ""
        except (NodeError, OSError) as error:
            self._read_error = f" ({error})"
