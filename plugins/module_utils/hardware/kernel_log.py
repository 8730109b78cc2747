"""The faults of GPUs, NICs and the PCIe bus in the kernel's log."""

from __future__ import annotations

import contextlib
import os
import re
import time
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import TypedDict

from ..base.system import read_line

_MOST_SECONDS = 5
_LINE_LENGTH = 200
_RECORD = re.compile(r"^\d+,\d+,(\d+),[^;\n]*;(.*)$", re.MULTILINE)
_XID = re.compile(r"NVRM: Xid \([^)]*\): (\d+)")
# A healthy amdgpu logs "error", "failed" and "reset" as it loads, so only whole phrases count. The first match wins.
_KINDS = {
    "amdgpu reset failure": r"GPU reset\(\d+\) failed|ASIC reset failed|GPU Recovery Failed",
    "amdgpu memory error": r"amdgpu.*(?<!\d)[1-9]\d* (?:new )?uncorrectable hardware errors detected in (?!total)",
    "amdgpu start failure": r"hw_init of IP block <\w+> failed|Fatal error during GPU init",
    "amdgpu reset": r"GPU reset begin|GPU hang\b|amdgpu.*ring \S+ timeout",
    "amdgpu stuck queue": r"qcm fence wait loop timeout|Queue preemption failed|Failed to evict process queues",
    "amdgpu page fault": r"no-retry page fault|PROTECTION_FAULT_STATUS",
    "amdgpu oversubscription": r"Runlist is getting oversubscribed",
    "nvidia lost GPU": r"NVRM: .*fallen off the bus",
    "nvidia start failure": r"NVRM: .*RmInitAdapter failed",
    "nvidia switch error": r"SXid \([^)]*\): \d+, Fatal",
    "IOMMU fault": r"IO_PAGE_FAULT|DMAR: \[DMA (?:Read|Write)",
    "PCIe error": r"PCIe Bus Error: severity=Uncorrect",
    "hardware error": r"\[Hardware Error\]: +(?:event severity: (?:fatal|recoverable)|Uncorrected)",
    "NIC error": r"mlx5_core.*(?:CQ error|health compromised|Fatal error \d+ detected)",
}
_PATTERNS = {kind: re.compile(pattern) for kind, pattern in _KINDS.items()}
# What a driver says as it loads. The faults of the one before it, such as the kernel's own, are then history.
_LOADED = {
    "amdgpu": re.compile(r"amdgpu kernel modesetting enabled|amdgpu: Virtual CRAT table created for CPU"),
    "nvidia": re.compile(r"NVRM: loading NVIDIA"),
}
# After these a GPU needs a reset or repair. The other Xids are mostly an application's own faults.
_GRAVE = {
    "amdgpu reset failure",
    "amdgpu memory error",
    "nvidia lost GPU",
    "nvidia switch error",
    *(f"nvidia Xid {number}" for number in (48, 62, 64, 74, 79, 95, 119, 120, 140)),
}
# The log does not say when a fault was mended, so an old one only warns.
_RECENT_SECONDS = 24 * 3600


class Event(TypedDict):
    """All the lines of one kind: how many, the last of them, and its age in seconds."""

    kind: str
    count: int
    line: str
    age: int


def is_grave(event: Event) -> bool:
    return event["kind"] in _GRAVE and event["age"] < _RECENT_SECONDS


def read_events(root: Path = Path("/")) -> list[Event] | None:
    try:
        uptime = float((read_line(root / "proc/uptime") or "").partition(" ")[0])
        text = b"".join(_records(root / "dev/kmsg")).decode(errors="replace")
    except (OSError, ValueError):
        return None
    return events_in((uptime - int(stamp) / 1e6, line) for stamp, line in _RECORD.findall(text))


def events_in(lines: Iterable[tuple[float, str]]) -> list[Event]:
    """`lines` are ages and texts, the oldest first."""
    events: dict[str, Event] = {}
    for age, line in lines:
        for driver in (name for name, loaded in _LOADED.items() if loaded.search(line)):
            events = {kind: event for kind, event in events.items() if not kind.startswith(driver)}
        if kind := _kind(line):
            count = events[kind]["count"] + 1 if kind in events else 1
            events[kind] = {"kind": kind, "count": count, "line": line[:_LINE_LENGTH], "age": max(0, round(age))}
    return list(events.values())


def _kind(line: str) -> str | None:
    if xid := _XID.search(line):
        return f"nvidia Xid {xid[1]}"
    return next((kind for kind, pattern in _PATTERNS.items() if pattern.search(line)), None)


def _records(path: Path) -> Iterator[bytes]:
    deadline, kmsg = time.monotonic() + _MOST_SECONDS, os.open(path, os.O_RDONLY | os.O_NONBLOCK)
    try:
        # As dmesg does, start after the last `dmesg --clear`.
        with contextlib.suppress(OSError):
            os.lseek(kmsg, 0, os.SEEK_DATA)
        while time.monotonic() < deadline:
            try:
                record = os.read(kmsg, 8192)
            except BrokenPipeError:  # The ring has overwritten a record.
                continue
            except BlockingIOError:
                return
            if not record:
                return
            yield record
        raise TimeoutError("the log grows faster than it can be read")
    finally:
        os.close(kmsg)
