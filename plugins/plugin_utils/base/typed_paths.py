"""Paths on the controller, as people type them."""

import os
from pathlib import Path


def expanded(given: str | os.PathLike[str]) -> Path:
    """With `~` replaced. Unlike Path's method, this does not fail on the home of a user who does not exist."""
    return Path(os.path.expanduser(given))  # noqa: PTH111
