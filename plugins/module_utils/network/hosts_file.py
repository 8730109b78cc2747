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
_KEPT = "# kept by rackrail"
_TEMPLATE_NAMES = ("{{fqdn}}", "{{hostname}}", "$fqdn", "$hostname")


def read_all() -> dict[str, str]:
    files = [Path("/etc/hosts"), *sorted(Path("/etc/cloud/templates").glob("hosts.*.tmpl"))]
    return {str(path): read_text(path) or "" for path in files}


def with_entries(text: str, entries: Mapping[str, Sequence[str]]) -> str:
    """Put names on their addresses and take them off loopback. With no entries, undo both."""
    lines = _without_ours(text)
    if not entries:
        return "".join(lines)
    ours = {name.lower() for names in entries.values() for name in names}.union(_TEMPLATE_NAMES)
    lines = [edited for line in lines for edited in _off_loopback(line, ours)]
    block = framed([f"{address} {' '.join(names)}" for address, names in entries.items()])
    # The first match wins, so go before every other entry, and before a 127.0.1.1 line that cloud-init adds again.
    start = next((number for number, line in enumerate(lines) if re.match(r"[0-9]+\.[0-9]+\.|[0-9a-f]*::", line)), None)
    if start is None:
        start = 1 if text.startswith("## template") else 0
    return joined("".join(lines[:start]), block, "".join(lines[start:]))


def _without_ours(text: str) -> list[str]:
    before, block, after = split(text, *_MARKS)
    if not block and BEGIN in map(str.strip, text.splitlines()):
        raise NodeError(
            f"A hosts file has the line '{BEGIN}' but no '{END}' after it. Add the end line or delete the start line."
        )
    lines = (before + after).splitlines(keepends=True)
    return [line.removeprefix(_DISABLED) for line in lines if not line.rstrip().endswith(_KEPT)]


def _off_loopback(line: str, ours: set[str]) -> list[str]:
    """glibc can put a loopback address first wherever its line stands. localhost and other aliases keep theirs."""
    address, *names = line.partition("#")[0].split() or [""]
    others = [name for name in names if name.lower() not in ours]
    if not re.fullmatch(r"127(\.\d+){3}|::1", address) or others == names:
        return [line]
    # The other names on 127.0.1.1 are this host's too.
    kept = [f"{address} {' '.join(others)} {_KEPT}\n"] if others and address != "127.0.1.1" else []
    return [*kept, _DISABLED + line]
