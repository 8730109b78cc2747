"""One entry of /etc/fstab. Ours follows a comment that names it, and every other byte stays as it is."""

from __future__ import annotations

import posixpath
import re
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from .mounts import escape, unescape

FILE = Path("/etc/fstab")


class Entry(NamedTuple):
    source: str
    options: list[str]
    line: int
    ours: bool


def _comment(path: str) -> str:
    return f"# Rackrail manages the entry for {escape(path)}"


def entry_for(text: str, path: str) -> Entry | None:
    """systemd goes by the first entry for a mount point."""
    lines = text.split("\n")
    for number, line in enumerate(lines):
        fields = [unescape(field) for field in re.findall(r"[^ \t]+", line)]
        if len(fields) > 1 and not line.lstrip().startswith("#") and posixpath.normpath(fields[1]) == path:
            options = fields[3].split(",") if fields[3:] else []
            return Entry(fields[0], options, number, ours=number > 0 and lines[number - 1] == _comment(path))
    return None


def with_entry(text: str, source: str, path: str, options: Sequence[str]) -> str:
    """Someone else's entry for the path is left to do the job."""
    line = f"{escape(source)} {escape(path)} nfs {','.join(options) or 'defaults'} 0 0"
    entry = entry_for(text, path)
    if entry is None:
        line_end = "\n" if text and not text.endswith("\n") else ""
        return f"{text}{line_end}{_comment(path)}\n{line}\n"
    lines = text.split("\n")
    if entry.ours:
        lines[entry.line] = line
    return "\n".join(lines)


def own_paths(text: str) -> list[str]:
    named = (unescape(line.removeprefix(_comment(""))) for line in text.split("\n") if line.startswith(_comment("")))
    return [path for path in named if (entry := entry_for(text, path)) and entry.ours]


def without_entry(text: str, path: str) -> str:
    lines, entry = text.split("\n"), entry_for(text, path)
    if entry and entry.ours:
        del lines[entry.line - 1 : entry.line + 1]
    return "\n".join(lines)
