"""What is wrong with a node's hardware, by its readings. The node's own watch and `rackrail check` both judge here."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import NamedTuple

from .gpu_health import GpuState

States = Mapping[str, GpuState]
# Degrees below the limit at which a GPU slows down.
_CLOSE_TO_THE_LIMIT = 5
# A healthy link or memory corrects an error now and then.
MANY_CORRECTED = 1000
_YES = ("Yes", "1")


class Finding(NamedTuple):
    """`check` names one of the health checks. A fault that `is_fatal` can corrupt answers, or stall a whole replica."""

    check: str
    device: str
    what: str
    is_fatal: bool = False


def memory(states: States) -> Iterator[Finding]:
    for pci, state in states.items():
        pages = state.get("bad_pages") or {}
        if state.get("remap_failure") in _YES:
            yield Finding("ecc", pci, "no spare memory row", True)
        elif "F" in pages:
            yield Finding("ecc", pci, f"{pages['F']} bad pages that cannot be retired", True)
        elif count := state.get("uncorrected"):
            yield Finding("ecc", pci, f"{count} uncorrected errors", True)
        elif state.get("remap_pending") in _YES or "P" in pages:
            yield Finding("ecc", pci, "bad memory that waits for a reset to be retired")
        elif (state.get("corrected") or 0) >= MANY_CORRECTED:
            yield Finding("ecc", pci, f"over {MANY_CORRECTED} corrected errors")


def gpu_links(states: States) -> Iterator[Finding]:
    """Some boards leave links unused by design, so a GPU is held against the best one of its node."""
    up = {pci: links for pci, state in states.items() if (links := state.get("links_up")) is not None}
    most = max(map(len, up.values()), default=0)
    for pci in (pci for pci, links in up.items() if len(links) < most):
        down = ", ".join(map(str, states[pci].get("links_down") or ()))
        yield Finding(
            "gpu_links", pci, f"{len(up[pci])} of {most} links up" + (f" (down: {down})" if down else ""), True
        )


def heat(states: States) -> Iterator[Finding]:
    """It names no temperature, so that a finding stays the same while it lasts."""
    for pci, state in states.items():
        margin, causes = state.get("heat_margin"), " and ".join(state.get("throttling") or ())
        if alarm := state.get("alarm"):
            yield Finding("temperature", pci, alarm, True)
        elif causes:
            yield Finding("temperature", pci, f"slowed by {causes}")
        elif margin is not None and margin <= _CLOSE_TO_THE_LIMIT:
            yield Finding("temperature", pci, f"within {_CLOSE_TO_THE_LIMIT} degrees of its limit")


def bus_errors(counts: Mapping[str, Mapping[str, int]]) -> Iterator[Finding]:
    for pci, of_device in counts.items():
        if count := of_device.get("fatal"):
            yield Finding("pcie_errors", pci, f"{count} fatal errors", True)
        elif of_device.get("nonfatal"):
            yield Finding("pcie_errors", pci, "uncorrected errors")
        elif of_device.get("correctable", 0) >= MANY_CORRECTED:
            yield Finding("pcie_errors", pci, f"over {MANY_CORRECTED} corrected errors")
