"""How a check ends, if it does not pass."""

from __future__ import annotations

NO_TIME = "there was no time for"


class Failed(Exception):
    def __init__(self, check: str, what: str) -> None:
        super().__init__(what)
        self.check, self.what = check, what


class LeftOut(Exception):
    """The check says nothing of this model or engine. The message says why."""
