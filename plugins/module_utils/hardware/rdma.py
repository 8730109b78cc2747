"""A node's RDMA devices, from sysfs. Each is read at its first port: these NICs have a device for each port."""

from __future__ import annotations

import re
from ipaddress import IPv6Address
from pathlib import Path
from typing import TypedDict

from ..base.system import read_line

# What RoCE v2 may put around a payload: GRH, UDP, BTH, XRC, atomic and ICRC.
_HEADER_BYTES = 96
FULL_MTU = 4096
LEAST_FULL_LINK_MTU = FULL_MTU + _HEADER_BYTES


class Device(TypedDict):
    """`path` is the root complex and each bridge down to the device. Soft-RoCE has none."""

    interfaces: list[str]
    driver: str | None
    path: list[str]
    infiniband: bool
    state: str
    rate_gbps: float | None


def read_devices(sysfs: Path = Path("/sys")) -> dict[str, Device]:
    devices: dict[str, Device] = {}
    for folder in sorted((sysfs / "class/infiniband").glob("*")):
        parent, driver = read_line(folder / "parent"), folder / "device/driver"
        rate = re.match(r"[\d.]+", read_line(folder / "ports/1/rate") or "")
        devices[folder.name] = {
            # Soft-RoCE names its interface.
            "interfaces": [parent] if parent else sorted(path.name for path in folder.glob("device/net/*")),
            "driver": driver.readlink().name if driver.is_symlink() else None,
            "path": pci_path(folder / "device"),
            "infiniband": read_line(folder / "ports/1/link_layer") == "InfiniBand",
            "state": (read_line(folder / "ports/1/state") or "UNKNOWN").rpartition(" ")[2],
            "rate_gbps": float(rate[0]) if rate else None,
        }
    return devices


def pci_path(device: Path) -> list[str]:
    parts = device.resolve().parts if device.exists() else ()
    return [part for part in parts if re.fullmatch(r"pci[0-9a-f]+:\w\w|[0-9a-f]+:\w\w:\w\w\.\d", part)]


def roce_v2_gids(device: str, interface: str, sysfs: Path = Path("/sys")) -> dict[str, int]:
    """The index of each IPv4 address's GID. It moves when addresses come and go, so it is never stored."""
    port, found = sysfs / "class/infiniband" / device / "ports/1", {}
    for index in sorted((int(path.name) for path in port.glob("gids/*")), reverse=True):
        address = IPv6Address(read_line(port / f"gids/{index}") or "::").ipv4_mapped
        attributes = (read_line(port / f"gid_attrs/{kind}/{index}") for kind in ("types", "ndevs"))
        if address and list(attributes) == ["RoCE v2", interface]:
            found[str(address)] = index
    return found


def roce_mtu(link_mtu: int) -> int:
    """What the kernel makes of an Ethernet MTU."""
    return next((size for size in (4096, 2048, 1024, 512) if size + _HEADER_BYTES <= link_mtu), 256)
