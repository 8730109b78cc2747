"""The PCIe links between a processor and a device, through every switch on the way."""

from __future__ import annotations

import os
import re
from pathlib import Path
from typing import TypedDict

from ..base.system import read_line
from .pci_config import has_fatal_error

_ADDRESS = re.compile(r"[0-9a-f]{4,}:[0-9a-f]{2}:[0-9a-f]{2}\.[0-7]")


class PciLink(TypedDict):
    """`now` and `best` are GT/s and lanes. `best` is what both of its ends can do."""

    port: str
    to: str
    now: list[float] | None
    best: list[float] | None


class PciRoute(TypedDict):
    """`links` lead from the processor down. `fatal` names the functions on the way that have seen a fatal error."""

    links: list[PciLink]
    fatal: list[str] | None


def read_route(device: Path) -> PciRoute | None:
    """None for a virtual function on its own host, which shares the link of the physical one."""
    if os.path.lexists(device / "physfn"):
        return None
    end = Path(os.path.realpath(device))
    chain = [folder for folder in (*reversed(end.parents), end) if _ADDRESS.fullmatch(folder.name)]
    errors = {folder.name: has_fatal_error(folder) for folder in chain}
    # Cables and slots alternate with the insides of switches, which are no links.
    ends = chain[len(chain) % 2 :]
    return {
        "links": [_link(port, below) for port, below in zip(ends[::2], ends[1::2])],
        "fatal": None if None in errors.values() else [pci for pci, fatal in errors.items() if fatal],
    }


def _link(port: Path, below: Path) -> PciLink:
    upper, lower = _rate(port, "max"), _rate(below, "max")
    return {
        "port": port.name,
        "to": below.name,
        "now": _rate(below, "current"),
        "best": list(map(min, upper, lower)) if upper and lower else None,
    }


def _rate(folder: Path, which: str) -> list[float] | None:
    speed = re.match(r"\d+(\.\d+)?", read_line(folder / f"{which}_link_speed") or "")
    width = read_line(folder / f"{which}_link_width") or ""
    return [float(speed[0]), int(width)] if speed and width.isdecimal() and 0 < int(width) <= 32 else None
