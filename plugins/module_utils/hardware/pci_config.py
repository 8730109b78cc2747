"""The registers of a PCI function that sysfs has no file for, from its configuration space."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Callable, Iterator
from pathlib import Path

from ..base.system import read_line

_PCI_BRIDGE = "0x0604"
_FIRST_CAPABILITY, _FIRST_EXTENDED = 0x34, 0x100
_EXPRESS, _DEVICE_STATUS, _FATAL_ERROR = 0x10, 0x0A, 0x0004
_ACS, _ACS_CONTROL, _SOURCE_VALIDATION = 0x000D, 0x06, 0x0001

_Read = Callable[[int, int], int]


def read_acs_bridges(root: Path = Path("/")) -> list[str] | None:
    """The bridges on which lspci shows `ACSCtl: SrcValid+`. None if one cannot be read, as by any user but root."""
    folders = sorted((root / "sys/bus/pci/devices").glob("*"))
    bridges = [folder for folder in folders if (read_line(folder / "class") or "").startswith(_PCI_BRIDGE)]
    try:
        return [bridge.name for bridge in bridges if _validates_sources(bridge)]
    except OSError:
        return None


def has_fatal_error(folder: Path) -> bool | None:
    """Whether lspci shows `DevSta: FatalErr+`. A function that has left the bus reads as all ones, and counts too."""
    try:
        with _registers(folder) as read:
            if read(0x08, 4) == 0xFFFFFFFF:
                return True
            express = _capability(read, _EXPRESS)
            return express is not None and bool(read(express + _DEVICE_STATUS, 2) & _FATAL_ERROR)
    except OSError:
        return None


def _validates_sources(bridge: Path) -> bool:
    # A conventional bridge has no extended space, and so no ACS.
    if (bridge / "config").stat().st_size == _FIRST_EXTENDED:
        return False
    with _registers(bridge) as read:
        acs = _extended_capability(read, _ACS)
        return acs is not None and bool(read(acs + _ACS_CONTROL, 2) & _SOURCE_VALIDATION)


@contextlib.contextmanager
def _registers(folder: Path) -> Iterator[_Read]:
    """Only the registers asked for: each is a bus transaction, and some devices misbehave when all are read."""
    with (folder / "config").open("rb", buffering=0) as config:

        def read(offset: int, size: int) -> int:
            data = os.pread(config.fileno(), size, offset)
            if len(data) < size:
                raise PermissionError(f"only root can read beyond the header of {folder.name}")
            return int.from_bytes(data, "little")

        yield read


def _capability(read: _Read, wanted: int) -> int | None:
    offset, seen = read(_FIRST_CAPABILITY, 1) & 0xFC, {0}
    while offset not in seen:
        seen.add(offset)
        if read(offset, 1) == wanted:
            return offset
        offset = read(offset + 1, 1) & 0xFC
    return None


def _extended_capability(read: _Read, wanted: int) -> int | None:
    offset, seen = _FIRST_EXTENDED, {0}
    while offset not in seen:
        seen.add(offset)
        header = read(offset, 4)
        if header & 0xFFFF == wanted:
            return offset
        offset = header >> 20 & 0xFFC
    return None
