"""Rackrail's marked block in a file that is otherwise someone else's."""

from __future__ import annotations

import re
from collections.abc import Sequence

_BEGIN, _END = "# BEGIN rackrail\n", "# END rackrail\n"
_BLOCK = re.compile(f"^{_BEGIN}(.*?)^{_END}", re.MULTILINE | re.DOTALL)


def block_in(text: str | None) -> list[str]:
    found = _BLOCK.search(text or "")
    return found[1].splitlines() if found else []


def with_block(text: str, lines: Sequence[str], before: str = r"\Z") -> str:
    """Put the block ahead of the first match of `before`. With no lines, take it out."""
    if block_in(text) == list(lines):
        return text
    text = _BLOCK.sub("", text)
    if not lines:
        return text
    text += "" if text.endswith("\n") or not text else "\n"
    found = re.search(before, text, re.MULTILINE)
    place = found.start() if found else len(text)
    return text[:place] + _BEGIN + "".join(f"{line}\n" for line in lines) + _END + text[place:]
