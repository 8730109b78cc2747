"""The data files that ship with the collection."""

import functools
from pathlib import Path
from typing import Any

import yaml

_FOLDER = Path(__file__).parents[1] / "data"


@functools.cache
def table(name: str) -> dict[str, Any]:
    loader = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
    found: dict[str, Any] = yaml.load((_FOLDER / f"{name}.yml").read_text(), loader)
    return found
