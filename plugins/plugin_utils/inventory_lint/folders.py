"""Where an inventory's files are."""

import contextlib
import re
from collections.abc import Iterable
from pathlib import Path

FOLDERS = ("group_vars", "host_vars")


def folders_of(sources: Iterable[Path]) -> list[Path]:
    """The folders in which Ansible looks for group_vars and host_vars. A source that is a list of hosts has none."""
    return list(dict.fromkeys(source if source.is_dir() else source.parent for source in sources if source.exists()))


def folder_meant(name: str) -> str | None:
    found = re.fullmatch(r"(group|host)s?[-_. ]*vars?(\.ya?ml)?", name.lower())
    return f"{found[1]}_vars" if found else None


def entries(folder: Path) -> list[Path]:
    """A folder's entries, without hidden files and editors' backups, which Ansible leaves out too."""
    with contextlib.suppress(OSError):
        return sorted(path for path in folder.iterdir() if path.name[0] not in ".#" and path.name[-1] != "~")
    return []


def identity(file: Path) -> tuple[int, int] | None:
    """The device and inode, which are the same through a link, and on a file system that ignores case."""
    with contextlib.suppress(OSError):
        status = file.stat()
        return status.st_dev, status.st_ino
    return None
