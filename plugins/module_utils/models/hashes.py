"""The SHA-256 of a model's files. Each is read once, and remembered for as long as its stat signature holds."""

from __future__ import annotations

import contextlib
import fcntl
import hashlib
import os
import threading
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Protocol, TypedDict

from ..base import paths
from ..base.system import NodeError, digest, read_record, record_text, replacing
from .content import engine_files

# The model's own folder may be read-only.
STORE = paths.STATE / "hashes"
READERS = 8
_PIECE = 4 << 20


class FileHash(TypedDict):
    signature: list[int]
    sha256: str


class Content(TypedDict):
    """`files` has None for each that is unread. The times say when each changed, and the folder was moved."""

    files: dict[str, str | None]
    changed_at: dict[str, float]
    moved_at: float


class RunningHash(Protocol):
    def update(self, piece: bytes, /) -> None: ...


class Meter:
    """How much of the reading is done. Several threads add to it."""

    def __init__(self) -> None:
        self._lock, self.done, self.total = threading.Lock(), 0, 0

    def add(self, count: int) -> None:
        with self._lock:
            self.done += count

    def __str__(self) -> str:
        return f"{self.done / 2**30:.1f} of {self.total / 2**30:.1f} GiB"


def signature_of(path: Path) -> list[int]:
    """`cp -p` keeps the mtime, but nothing can set a ctime. The device is left out: its number changes at boot."""
    # Opened, because NFS answers a mere stat from a cache that may be a minute old.
    handle = os.open(path, os.O_RDONLY)
    try:
        status = os.fstat(handle)
    finally:
        os.close(handle)
    return [status.st_size, status.st_mtime_ns, status.st_ctime_ns, status.st_ino]


def read_file(path: Path, meter: Meter, also: Sequence[RunningHash] = ()) -> FileHash:
    """`also` has other hashes to update from the same reading."""
    signature, summed = signature_of(path), hashlib.sha256()
    # A write in the same tick of the file system's clock would leave the signature as it is. Lustre's tick is 1 s.
    tick = 0.02 if signature[2] % 10**9 else 1.0
    time.sleep(min(max(signature[2] / 1e9 + tick - time.time(), 0), tick))
    with path.open("rb") as stream:
        while piece := stream.read(_PIECE):
            for running in (summed, *also):
                running.update(piece)
            meter.add(len(piece))
    if signature_of(path) != signature:
        raise NodeError(f"{path} changed while it was read. Wait until it has been written, and run again.")
    return {"signature": signature, "sha256": summed.hexdigest()}


def in_parallel(read: Callable[[str], None], names: Iterable[str]) -> None:
    """The rest are still read after one has failed, so that the next run has only that one to do."""
    with ThreadPoolExecutor(READERS) as pool:
        readings = [pool.submit(read, name) for name in names]
    for reading in readings:
        reading.result()


class Hashes:
    """What this node remembers of one folder, or one file. Names are relative to that."""

    def __init__(self, root: Path) -> None:
        self.root = root
        self._unsaved: dict[str, FileHash] = {}

    @property
    def _record(self) -> Path:
        return STORE / f"{digest(os.path.realpath(self.root))}.json"

    def _saved(self) -> dict[str, FileHash]:
        try:
            return dict((read_record(self._record) or {}).get("files", {}))
        except NodeError:
            # All of it can be worked out again.
            return {}

    def signatures(self) -> dict[str, list[int]]:
        found = {}
        for path in engine_files(self.root):
            # What root cannot open, the engine cannot either.
            with contextlib.suppress(FileNotFoundError, PermissionError):
                found[str(path.relative_to(self.root))] = signature_of(path)
        return found

    def look(self) -> dict[str, FileHash | None]:
        """Every file that an engine would read, with its entry if that still holds. No content is read."""
        entries = {**self._saved(), **self._unsaved}
        return {
            name: entries[name] if name in entries and entries[name]["signature"] == signature else None
            for name, signature in self.signatures().items()
        }

    def files(self) -> dict[str, str | None]:
        return {str(self.root / name): entry["sha256"] if entry else None for name, entry in self.look().items()}

    def unread(self) -> list[str]:
        return [name for name, entry in self.look().items() if entry is None]

    def read(self, meter: Meter) -> None:
        names = self.unread()
        meter.total += sum((self.root / name).stat().st_size for name in names)
        in_parallel(lambda name: self.remember({name: read_file(self.root / name, meter)}), names)

    def learn(self, theirs: Mapping[str, FileHash]) -> None:
        """Take the hashes of a node that shares the folder. Inode numbers are ignored: under FUSE they differ."""
        unread = self.unread()
        same: dict[str, FileHash] = {
            name: {"signature": signature, "sha256": theirs[name]["sha256"]}
            for name, signature in self.signatures().items()
            if name in unread and name in theirs and theirs[name]["signature"][:3] == signature[:3]
        }
        if same:
            self.remember(same)

    def remember(self, entries: Mapping[str, FileHash]) -> None:
        try:
            self._save(entries)
        except OSError:
            # A full disk must not keep a supervisor from starting its engine.
            self._unsaved.update(entries)

    def require_saved(self) -> None:
        self._save(self._unsaved)

    def _save(self, entries: Mapping[str, FileHash]) -> None:
        """A deployment and several supervisors may write at once."""
        STORE.mkdir(parents=True, exist_ok=True)
        record = self._record
        with record.with_suffix(".lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            with replacing(record) as draft:
                draft.write_text(record_text({"path": str(self.root), "files": {**self._saved(), **entries}}))


def unread_content() -> Content:
    """For a path that is out of reach."""
    return {"files": {}, "changed_at": {}, "moved_at": 0}


def read_content(root: Path) -> Content:
    content = unread_content()
    content["files"] = Hashes(root).files()
    for path in content["files"]:
        with contextlib.suppress(FileNotFoundError):
            content["changed_at"][path] = max(Path(path).stat().st_ctime, Path(path).lstat().st_ctime)
    with contextlib.suppress(OSError):
        status = root.lstat()
        # A new entry sets both of a folder's times. A rename sets only this one, and none of its files'.
        if root.is_symlink() or status.st_ctime_ns != status.st_mtime_ns:
            content["moved_at"] = status.st_ctime
    return content
