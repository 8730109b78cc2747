"""What a check concludes."""

from collections.abc import Mapping
from typing import Literal, TypedDict

from ..base.problems import listing

Status = Literal["pass", "warn", "fail", "not_applicable"]


class Verdict(TypedDict):
    status: Status
    expected: str | None
    found: str
    fix: str | None


def passed(expected: str, found: str | None = None) -> Verdict:
    return Verdict(status="pass", expected=expected, found=found or expected, fix=None)


def warned(expected: str, found: str, fix: str) -> Verdict:
    return Verdict(status="warn", expected=expected, found=found, fix=fix)


def failed(expected: str, found: str, fix: str) -> Verdict:
    """Only for what would break or cripple a service, since it stops a deployment."""
    return Verdict(status="fail", expected=expected, found=found, fix=fix)


def unknown(expected: str, why: str, fix: str) -> Verdict:
    """A check that could not run is never a pass."""
    return warned(expected, f"unknown: {why}", fix)


def not_applicable(why: str) -> Verdict:
    return Verdict(status="not_applicable", expected=None, found=why, fix=None)


def by_value(values: Mapping[str, object]) -> str:
    """Devices that share a value are listed together: "CPX on 0000:15:00.0, 0000:25:00.0"."""
    devices: dict[object, list[str]] = {}
    for device, value in values.items():
        devices.setdefault(value, []).append(device)
    return "; ".join(f"{value} on {listing(names)}" for value, names in devices.items())
