"""What the kernel has counted on a device's PCIe link, and on an RDMA NIC's port, since their drivers were loaded."""

from __future__ import annotations

import re
from pathlib import Path
from typing import TypedDict

from ..base.system import attempt, read_line

_AER_KINDS = ("fatal", "nonfatal", "correctable")


class PortHealth(TypedDict):
    """`drops` counts the times that its link was lost. `mtus` are an active InfiniBand port's own and its largest."""

    device: str
    interfaces: list[str]
    is_up: bool
    drops: int | None
    mtus: list[int] | None


def read_bus_errors(folder: Path) -> dict[str, int]:
    """By kind. Empty where the firmware keeps error reporting to itself."""
    totals = {kind: re.search(r"TOTAL_\w+ (\d+)", read_line(folder / f"aer_dev_{kind}") or "") for kind in _AER_KINDS}
    return {kind: int(total[1]) for kind, total in totals.items() if total}


def read_port(folder: Path, device: str) -> PortHealth:
    port = folder / "infiniband" / device / "ports/1"
    is_up = (read_line(port / "state") or "").endswith(" ACTIVE")
    is_infiniband = read_line(port / "link_layer") == "InfiniBand"
    files = [port / "counters/link_downed"] if is_infiniband else folder.glob("net/*/carrier_down_count")
    counts = [int(text) for text in map(read_line, files) if text and text.isdigit()]
    return {
        "device": device,
        "interfaces": sorted(path.name for path in folder.glob("net/*")),
        "is_up": is_up,
        "drops": max(counts, default=None),
        "mtus": _mtus(device) if is_up and is_infiniband else None,
    }


def _mtus(device: str) -> list[int]:
    """The subnet manager sets it, and sysfs does not show it. Empty without ibv_devinfo."""
    said = attempt(["ibv_devinfo", "--ib-dev", device], 10).stdout
    found = [re.search(rf"{kind}_mtu:\s+(\d+)", said) for kind in ("active", "max")]
    return [int(mtu[1]) for mtu in found if mtu] if all(found) else []
