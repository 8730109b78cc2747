"""Rackrail's marked block in a file that is otherwise someone else's."""

from __future__ import annotations

import re
from collections.abc import Sequence
from pathlib import Path

from .system import NodeError

BEGIN, END = "# BEGIN rackrail", "# END rackrail"


def split(text: str, begin: str = BEGIN, end: str = END) -> tuple[str, str, str]:
    """What is before the block, the block with its marks, and what is after it. The marks are patterns for a line."""
    found = re.search(rf"^{begin}\n.*?^{end}$\n?", text, re.MULTILINE | re.DOTALL)
    return (text[: found.start()], found[0], text[found.end() :]) if found else (text, "", "")


def framed(lines: Sequence[str], begin: str = BEGIN, end: str = END) -> str:
    """With no lines there is no block."""
    return "".join(f"{line}\n" for line in (begin, *lines, end)) if lines else ""


def joined(before: str, block: str, after: str) -> str:
    line_end = "\n" if block and before and not before.endswith("\n") else ""
    return before + line_end + block + after


def block_in(text: str | None) -> list[str]:
    return split(text or "")[1].splitlines()[1:-1]


def with_block(path: Path, text: str, lines: Sequence[str], ahead_of: str = r"\Z") -> str:
    """Put the block before the first match of `ahead_of`, or else last. With no lines, take it out."""
    if block_in(text) == list(lines):
        return text
    # Else the block would come to reach from a stray mark to its own end, over other people's lines.
    if text.splitlines().count(BEGIN) > text.splitlines().count(END):
        raise NodeError(
            f"{path} has the line '{BEGIN}' but no '{END}' after it. Add the end line or delete the start line."
        )
    while (parts := split(text))[1]:
        text = parts[0] + parts[2]
    if lines and text and not text.endswith("\n"):
        text += "\n"
    found = re.search(ahead_of, text, re.MULTILINE)
    place = found.start() if found else len(text)
    return text[:place] + framed(lines) + text[place:]
