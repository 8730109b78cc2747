"""The release that a supervisor runs, and the files through which a deployment speaks to it."""

from __future__ import annotations

import contextlib
import time
from dataclasses import dataclass
from pathlib import Path

from ..base import paths
from ..base.system import read_record, read_stored, read_text
from ..contracts.release import Probe, Proven, ReleaseSpec

RECORD = "supervisor.json"
DRAIN_REQUEST = "drain"
# A deployment renews its request, so that one that is killed does not keep a replica out of service.
_DRAIN_REQUEST_SECONDS = 60


@dataclass(frozen=True)
class Release:
    folder: Path
    number: int
    spec: ReleaseSpec
    maintenance_file: Path = paths.MAINTENANCE

    @classmethod
    def read(cls, folder: Path, maintenance_file: Path = paths.MAINTENANCE) -> Release:
        record = read_record(folder / "release.json") or {}
        return cls(folder, record["number"], record["spec"], maintenance_file)

    @property
    def replica_folder(self) -> Path:
        return self.folder.parents[1]

    @property
    def members(self) -> dict[str, str]:
        """Each node's address, the head first."""
        return dict(self.spec["group"]["nodes"])

    @property
    def head(self) -> str:
        return next(iter(self.members))

    @property
    def host(self) -> str:
        return next(host for host, address in self.members.items() if address == self.spec["address"])

    def token(self) -> str:
        return token_in(self.replica_folder)

    def probe(self) -> Probe | None:
        """How to ask the engine, once a deployment has accepted this release."""
        proven = read_stored(self.replica_folder / "proven.json", Proven)
        return proven["probe"] if proven and proven["release"] == self.number else None

    def is_in_maintenance(self) -> bool:
        return self.maintenance_file.exists()

    def is_asked_to_drain(self) -> bool:
        with contextlib.suppress(OSError):
            return time.time() - (self.replica_folder / DRAIN_REQUEST).stat().st_mtime < _DRAIN_REQUEST_SECONDS
        return False


def token_in(replica_folder: Path) -> str:
    return (read_text(replica_folder / paths.GROUP_TOKEN) or "").strip()
