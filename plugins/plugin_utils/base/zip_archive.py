"""Code as a zip file for Ray. The same files give the same bytes, so an unchanged application is not restarted."""

import io
import os
import zipfile
from collections.abc import Iterable, Iterator
from pathlib import Path, PurePosixPath

from .problems import refusal

# What Ray's dashboard takes in one request.
LIMIT = 100 * 2**20
_LEFT_OUT = ("__pycache__", "node_modules", "credentials")


def pack(files: Iterable[tuple[str, bytes, bool]]) -> bytes:
    """Each file has its name, its content, and whether it can be run."""
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w") as archive:
        for name, content, is_program in files:
            entry = zipfile.ZipInfo(name)
            entry.external_attr = (0o100755 if is_program else 0o100644) << 16
            archive.writestr(entry, content, zipfile.ZIP_DEFLATED)
    return packed.getvalue()


def pack_folder(folder: Path, inside: str = "") -> bytes:
    try:
        sizes = {path: path.stat().st_size for path in sorted(_files_in(folder))}
        if not sizes:
            raise refusal(f"there is no file in {folder}", "Name the folder that has the code.")
        if sum(sizes.values()) > LIMIT:
            largest = max(sizes, key=sizes.__getitem__)
            what = f"{folder} holds {sum(sizes.values()) // 2**20} MiB, and Ray accepts at most {LIMIT // 2**20} MiB"
            raise refusal(what, f"Keep data, such as {largest.relative_to(folder)}, on the nodes' storage.")
        return pack(
            (str(PurePosixPath(inside, path.relative_to(folder))), path.read_bytes(), os.access(path, os.X_OK))
            for path in sizes
        )
    except OSError as error:
        raise refusal(f"cannot read {folder} ({error})", "Check the path and its permissions.") from error


def _files_in(folder: Path, above: frozenset[Path] = frozenset()) -> Iterator[Path]:
    """Links are followed, but not in a circle."""
    above |= {folder.resolve()}
    for path in (path for path in folder.iterdir() if path.name[0] != "." and path.name not in _LEFT_OUT):
        if path.is_file():
            yield path
        elif path.is_dir() and path.resolve() not in above and not (path / "pyvenv.cfg").exists():
            yield from _files_in(path, above)
