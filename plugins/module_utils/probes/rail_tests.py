"""Trying a change to the rails: the cabling before anything stops, and full-size packets once it is made."""

from __future__ import annotations

import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import TypedDict

from ..base.system import attempt, read_line, tries
from ..network.links import read_links
from . import wire

# A fast link trains for some seconds, and a switch port may take as long again to forward.
_LINK_SECONDS = 20


class Target(TypedDict):
    host: str
    address: str
    mtu: int


class RailTest(TypedDict):
    """It passes if one of `targets` answers, since another may have a fault of its own."""

    rail: int
    interface: str
    source: str
    targets: list[Target]


def cabling_faults(tests: Sequence[RailTest]) -> list[str]:
    """ARP needs no address, so a NIC can ask who is on its network before it is reconfigured."""
    down = [test["interface"] for test in tests if not read_links()[test["interface"]]["up"]]
    for name in down:
        attempt(["ip", "link", "set", "dev", name, "up"])
    try:
        with ThreadPoolExecutor(64) as pool:
            return list(filter(None, pool.map(lambda test: _cabling_fault(test, test["interface"] in down), tests)))
    finally:
        for name in down:
            attempt(["ip", "link", "set", "dev", name, "down"])


def _cabling_fault(test: RailTest, was_down: bool) -> str | None:
    for __ in tries(_LINK_SECONDS if was_down else 2, 0.2):
        if wire.who_has(test["interface"], [target["address"] for target in test["targets"]]):
            return None
    return _describe(test, "does not reach")


def packet_faults(tests: Sequence[RailTest]) -> list[str]:
    with ThreadPoolExecutor(64) as pool:
        return list(filter(None, pool.map(_packet_fault, tests)))


def _packet_fault(test: RailTest) -> str | None:
    deadline = time.monotonic() + _LINK_SECONDS
    while not _has_link(test) and time.monotonic() < deadline:
        time.sleep(0.5)
    fault = "does not reach"
    for target in test["targets"]:
        echoes = wire.ping(test["interface"], test["source"], target["address"], target["mtu"])
        if echoes["lost"] < wire.BURST:
            return None
        if echoes["largest"]:
            fault = f"passes no packets over {echoes['largest']} bytes to"
    return _describe(test, fault)


def _has_link(test: RailTest) -> bool:
    return read_line(Path("/sys/class/net", test["interface"], "carrier")) == "1"


def _describe(test: RailTest, fault: str) -> str:
    peers = " or ".join(target["host"] for target in test["targets"])
    what = f"{fault} that rail of {peers}" if _has_link(test) else "has no link"
    return f"{test['interface']}, as rail {test['rail']}, {what}"
