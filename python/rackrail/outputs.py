"""Writing files on this machine."""

import os
from pathlib import Path

from rackrail.errors import InputError


def require_writable(*files: Path | None) -> None:
    """Call it before work that takes minutes, whose result would otherwise be lost."""
    for file in filter(None, files):
        if file.is_dir() or not os.access(file.absolute().parent, os.W_OK):
            raise InputError(f"Cannot write {file}. Name a file in a folder that exists.")


def require_new(save: Path | None) -> None:
    if save and save.exists():
        raise InputError(f"{save} exists. Name another file, so that its result is not lost.")


def write_output(file: Path, text: str) -> None:
    try:
        file.write_text(text, encoding="utf-8", errors="replace")
    except OSError as error:
        raise InputError(f"Cannot write {file}: {error.strerror}. Name a file in a folder that exists.") from None
