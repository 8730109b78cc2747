"""The line by which a long task tells how far it has come, to a person or to the CLI."""

import re

PROGRESS_LINE = re.compile(r"\[(?P<host>[^\]\s]+)\] (?P<text>.+ \(\d+:\d\d\))")


def progress_line(host: str, text: str, seconds: float) -> str:
    return f"[{host}] {text} ({int(seconds) // 60}:{int(seconds) % 60:02})"
