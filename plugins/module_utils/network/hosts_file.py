"""Rackrail's block in /etc/hosts, and in the templates from which cloud-init rewrites that file at boot."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from pathlib import Path

from ..base.marked_block import BEGIN, END, framed, joined, split
from ..base.system import NodeError, read_text

# People indent this file, and save it with Windows line ends.
_MARKS = [rf"[^\S\n]*{mark}[^\S\n]*" for mark in (BEGIN, END)]
_DISABLED = "# disabled by rackrail: "
_TEMPLATE_NAMES = ("{{fqdn}}", "{{hostname}}", "$fqdn", "$hostname")


def read_all() -> dict[str, str]:
    files = [Path("/etc/hosts"), *sorted(Path("/etc/cloud/templates").glob("hosts.*.tmpl"))]
    return {str(path): read_text(path) or "" for path in files}


def with_entries(text: str, entries: Mapping[str, Sequence[str]]) -> str:
    """Put names on their addresses and take them off 127.0.1.1. With no entries, undo both."""
    lines = _without_ours(text)
    if not entries:
        return "".join(lines)
    ours = {name.lower() for names in entries.values() for name in names}.union(_TEMPLATE_NAMES)
    lines = [_DISABLED + line if _is_loopback_alias(line, ours) else line for line in lines]
    block = framed([f"{address} {' '.join(names)}" for address, names in entries.items()])
    # The first match wins, so go before every other entry, and before a 127.0.1.1 line that cloud-init adds again.
    start = next((number for number, line in enumerate(lines) if re.match(r"[0-9]+\.[0-9]+\.|[0-9a-f]*::", line)), None)
    if start is None:
        start = 1 if text.startswith("## template") else 0
    return joined("".join(lines[:start]), block, "".join(lines[start:]))


def _without_ours(text: str) -> list[str]:
    before, block, after = split(text, *_MARKS)
    if not block and BEGIN in map(str.strip, text.splitlines()):
        raise NodeError(f"A hosts file has the line '{BEGIN}' but no '{END}' after it. Add or delete the mark.")
    return [line.removeprefix(_DISABLED) for line in (before + after).splitlines(keepends=True)]


def _is_loopback_alias(line: str, names: set[str]) -> bool:
    fields = line.partition("#")[0].lower().split()
    return fields[:1] == ["127.0.1.1"] and not names.isdisjoint(fields[1:])
