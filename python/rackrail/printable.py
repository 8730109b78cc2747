"""Text from a node, made safe for a terminal."""

import re

_CONTROL = re.compile(
    r"(?:\x1b\[|\x9b)[0-?]*[ -/]*[@-~]"  # Colours and cursor moves.
    r"|\x1b[\]PX^_][^\x07\x1b\n]*(?:\x07|\x1b\\)"  # Titles, links and the clipboard.
    r"|\x1b[ -/]*[0-~]"
    r"|[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]"
)


def printable_lines(text: str) -> list[str]:
    """A carriage return ends a line too: on a terminal it would write over the line's prefix."""
    return re.split(r"[\r\n]+", _CONTROL.sub("", text).strip("\r\n"))


def one_line(output: bytes) -> str:
    """The end of a program's complaint, to quote in a message."""
    return " ".join(printable_lines(output.decode(errors="replace"))).strip().rstrip(".")[-600:]
