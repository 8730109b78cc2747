"""A replica's compiled graphs and kernels, as one archive that another replica of the same engine can start from."""

from __future__ import annotations

import fnmatch
import hashlib
import platform
import re
import shutil
import tarfile
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import IO

from ..base.system import NodeError, digest, read_text
from ..engine.aiter_cache import LOCKS

_LARGEST_BYTES = 16 * 2**30
_PIECE = 1 << 20
# In the engine's home. The rest of it may hold what clients have sent, such as fetched media.
_FOLDERS = (
    ".cache/vllm/torch_compile_cache",
    ".cache/vllm/deep_gemm",
    ".cache/triton",
    ".cache/torchinductor",
    ".mori/jit",
)
# Triton's, and vLLM's before it could be moved. They name their files by absolute paths.
_INDEXES = ("__grp__*.json", "vllm_compile_cache.py")


def processor() -> str:
    """Inductor compiles for the very processor that it runs on, and its cache keys do not say which."""
    found = re.search(r"^(?:flags|Features)\s*:(.*)", read_text(Path("/proc/cpuinfo")) or "", re.MULTILINE)
    return digest([platform.machine(), found and found[1]])


def pack(home: Path, fingerprint: str, archive: Path) -> str | None:
    """Return the archive's SHA-256, or None if the engine has compiled nothing. `fingerprint` is the engine's."""
    files = {path: _version(path) for path in _cached_files(home, fingerprint)}
    if not files:
        return None
    _require_room(archive.parent, sum(size for size, __ in files.values()))
    with tarfile.open(archive, "w", dereference=True) as packed:
        for path in files:
            packed.add(path, str(path.relative_to(home)))
    if any(_version(path) != version for path, version in files.items()):
        raise NodeError("the other replica is still compiling")
    with archive.open("rb") as stream:
        return _sha256(stream)


def unpack(source: IO[bytes], size: int, sha256: str, their_home: str, home: Path) -> None:
    """Add what `home` lacks. It is code that will run as root, so nothing is unpacked unless the hash is right."""
    home.mkdir(mode=0o700, parents=True, exist_ok=True)
    _require_room(home, size)
    draft = home / ".seed"
    shutil.rmtree(draft, ignore_errors=True)
    draft.mkdir()
    try:
        with tempfile.TemporaryFile(dir=home) as archive:
            shutil.copyfileobj(source, archive, _PIECE)
            archive.seek(0)
            if _sha256(archive) != sha256:
                raise NodeError("the archive was damaged on its way")
            archive.seek(0)
            with tarfile.open(fileobj=archive) as packed:
                packed.extractall(draft)
        for index in (path for pattern in _INDEXES for path in draft.rglob(pattern)):
            index.write_text(index.read_text().replace(f"{their_home}/", f"{home}/"))
        _merge(draft, home)
    finally:
        shutil.rmtree(draft)


def _cached_files(home: Path, fingerprint: str) -> Iterator[Path]:
    """AITER's links lead into its package, and the launcher makes them anew."""
    for folder in (*_FOLDERS, f".cache/aiter/{fingerprint}"):
        for path in (home / folder).rglob("*"):
            if path.is_file() and not path.is_symlink() and not any(fnmatch.fnmatch(path.name, lock) for lock in LOCKS):
                yield path


def _version(path: Path) -> tuple[int, int]:
    status = path.stat()
    return status.st_size, status.st_mtime_ns


def _require_room(folder: Path, size: int) -> None:
    """Twice for the archive and its files, and as much again for the engine."""
    if size > _LARGEST_BYTES:
        raise NodeError(f"they have grown past {_LARGEST_BYTES // 2**30} GiB")
    if shutil.disk_usage(folder).free < 4 * size:
        raise NodeError(f"{folder} has too little room for {size / 2**30:.1f} GiB")


def _sha256(stream: IO[bytes]) -> str:
    total = hashlib.sha256()
    while piece := stream.read(_PIECE):
        total.update(piece)
    return total.hexdigest()


def _merge(draft: Path, folder: Path) -> None:
    """A new entry of a cache appears whole, since an engine may be running here, and this may be killed."""
    for entry in draft.iterdir():
        target = folder / entry.name
        if not target.exists():
            entry.rename(target)
        elif entry.is_dir() and target.is_dir():
            _merge(entry, target)
