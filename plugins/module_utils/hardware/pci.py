"""The GPUs, NICs and switches on a node's PCI bus, which sysfs shows with or without their drivers."""

from __future__ import annotations

from pathlib import Path
from typing import TypedDict

from ..base.system import read_line

_GPU_VENDORS = {"1002": "amd", "10de": "nvidia"}
# Display controllers, and the processing accelerators that the MI300 series are.
_GPU_CLASSES = ("03", "12")
_NETWORK_CLASS = "02"
_NVSWITCH = ("10de", "0680")


class Function(TypedDict):
    """`id` is vendor and device, as in 1002:74a1. `kind` is amd, nvidia, nvswitch or nic."""

    pci: str
    id: str
    kind: str
    driver: str | None
    interfaces: list[str]
    rdma_device: str | None
    firmware: str | None
    psid: str | None


def read_functions(root: Path = Path("/")) -> list[Function]:
    functions: list[Function] = []
    for folder in sorted((root / "sys/bus/pci/devices").glob("*")):
        vendor, device, code = ((read_line(folder / name) or "")[2:] for name in ("vendor", "device", "class"))
        kind = _kind(vendor, code)
        if kind is None:
            continue
        rdma = next(iter(sorted(folder.glob("infiniband/*"))), None)
        functions.append(
            {
                "pci": folder.name,
                "id": f"{vendor}:{device}",
                "kind": kind,
                "driver": (folder / "driver").readlink().name if (folder / "driver").is_symlink() else None,
                "interfaces": sorted(path.name for path in folder.glob("net/*")),
                "rdma_device": rdma.name if rdma else None,
                "firmware": read_line(rdma / "fw_ver") if rdma else None,
                "psid": read_line(rdma / "board_id") if rdma else None,
            }
        )
    return functions


def _kind(vendor: str, code: str) -> str | None:
    if code.startswith(_GPU_CLASSES):
        return _GPU_VENDORS.get(vendor)
    if (vendor, code[:4]) == _NVSWITCH:
        return "nvswitch"
    return "nic" if code.startswith(_NETWORK_CLASS) else None
