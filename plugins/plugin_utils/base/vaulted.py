"""The mark on a setting's value that came from a vault. It acts as the value, but `repr` does not show it."""

from collections.abc import Mapping
from typing import Any

UNSHOWN = "(a value from a vault)"


class Vaulted:
    __slots__ = ()

    def __repr__(self) -> str:
        return UNSHOWN


class _Text(Vaulted, str):
    __slots__ = ()


class _Integer(Vaulted, int):
    def __str__(self) -> str:
        return int.__repr__(self)


class _Float(Vaulted, float):
    def __str__(self) -> str:
        return float.__repr__(self)


def marked(value: Any) -> Any:
    """Every text and number in the value. Keys, booleans and nulls cannot be marked."""
    if isinstance(value, Mapping):
        return {key: marked(item) for key, item in value.items()}
    if isinstance(value, (list, tuple)):
        return [marked(item) for item in value]
    if value is None or isinstance(value, bool):
        return value
    if isinstance(value, (int, float)):
        return _Integer(value) if isinstance(value, int) else _Float(value)
    return _Text(value)


def marked_like(source: Any, value: Any) -> Any:
    """For a value that was made from `source`."""
    return marked(value) if isinstance(source, Vaulted) else value
