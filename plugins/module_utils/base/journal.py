"""What a unit has written since it last started."""

from __future__ import annotations

import json

from .system import attempt, output


def lines_of(invocation: str, last: int = 20000) -> list[tuple[float, str]]:
    """Each line's time and text."""
    if not invocation:
        return []
    attempt(["journalctl", "--sync"], timeout=10)
    options = ["--all", "--output=json", "--output-fields=MESSAGE", f"--lines={last}"]
    lines = []
    for entry in map(json.loads, output(["journalctl", *options, f"_SYSTEMD_INVOCATION_ID={invocation}"]).splitlines()):
        message = entry.get("MESSAGE") or ""
        # A line with colour codes comes as a list of bytes.
        text = bytes(message).decode(errors="replace") if isinstance(message, list) else message
        lines.append((int(entry["__REALTIME_TIMESTAMP"]) / 1e6, text))
    return lines
