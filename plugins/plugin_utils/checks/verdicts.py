"""What a check concludes."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal

from ..base.problems import listing

Status = Literal["pass", "warn", "fail", "not_applicable"]


@dataclass(frozen=True)
class Verdict:
    status: Status
    expected: str | None
    found: str
    fix: str | None = None


def passed(expected: str, found: str | None = None) -> Verdict:
    return Verdict("pass", expected, found or expected)


def warned(expected: str, found: str, fix: str) -> Verdict:
    return Verdict("warn", expected, found, fix)


def failed(expected: str, found: str, fix: str) -> Verdict:
    """Only for what would break or cripple a service, since it stops a deployment."""
    return Verdict("fail", expected, found, fix)


def unknown(expected: str, why: str, fix: str) -> Verdict:
    """A check that could not run is never a pass."""
    return Verdict("warn", expected, f"unknown: {why}", fix)


def not_applicable(why: str) -> Verdict:
    return Verdict("not_applicable", None, why)


def by_value(values: Mapping[str, object]) -> str:
    """Devices that share a value are listed together: "CPX on 0000:15:00.0, 0000:25:00.0"."""
    devices: dict[object, list[str]] = {}
    for device, value in values.items():
        devices.setdefault(value, []).append(device)
    return "; ".join(f"{value} on {listing(names)}" for value, names in devices.items())
