"""A node's GPUs and the device files that a container needs, from sysfs and /proc."""

from __future__ import annotations

import re
from collections.abc import Sequence
from pathlib import Path
from typing import TypedDict

from ..base.system import attempt, read_text
from .pci import read_functions
from .rdma import pci_path


class BusGpu(TypedDict):
    vendor: str
    pci: str


class Gpu(BusGpu):
    architecture: str | None
    memory_bytes: int | None


class Hardware(TypedDict):
    gpus: list[Gpu]
    gpus_on_the_bus: list[BusGpu]
    driver: str | None
    has_rdma: bool
    group_ids: dict[str, int]


def read_hardware(root: Path = Path("/")) -> Hardware:
    """`gpus` are those that a driver offers, in the order in which its runtime numbers them."""
    groups = [line.split(":") for line in (read_text(root / "etc/group") or "").splitlines()]
    # A workstation can have AMD graphics in its processor beside NVIDIA cards.
    nvidia = _nvidia_gpus(root)
    # The kernel's own amdgpu has no version.
    driver = read_text(root / "sys/module" / ("nvidia" if nvidia else "amdgpu") / "version")
    on_the_bus = [function for function in read_functions(root) if function["kind"] in ("amd", "nvidia")]
    return {
        "gpus": nvidia or amd_gpus(root),
        "driver": driver.strip() if driver else None,
        "gpus_on_the_bus": [{"vendor": gpu["kind"], "pci": gpu["pci"]} for gpu in on_the_bus],
        "has_rdma": any((root / "dev/infiniband").glob("uverbs*")),
        "group_ids": {group[0]: int(group[2]) for group in groups if group[0] in ("video", "render")},
    }


def read_gpu_paths(hardware: Hardware, root: Path = Path("/")) -> dict[str, list[str]]:
    return {gpu["pci"]: pci_path(root / "sys/bus/pci/devices" / gpu["pci"]) for gpu in hardware["gpus"]}


def amd_gpus(root: Path) -> list[Gpu]:
    """HIP follows the order of KFD's nodes, which is not PCI order."""
    gpus: list[Gpu] = []
    for node in sorted((root / "sys/class/kfd/kfd/topology/nodes").glob("[0-9]*"), key=lambda path: int(path.name)):
        try:
            text = (node / "properties").read_text()
        except PermissionError:  # A device cgroup hides this GPU.
            continue
        values = {name: int(value) for name, value in re.findall(r"^(\w+) (\d+)$", text, re.MULTILINE)}
        if values.get("simd_count"):
            # The function bits hold the partition's number, not a PCI function.
            bus, device = values["location_id"] >> 8, values["location_id"] >> 3 & 0x1F
            target = values.get("gfx_target_version", 0)
            bank = re.search(r"^size_in_bytes (\d+)", read_text(node / "mem_banks/0/properties") or "", re.MULTILINE)
            gpus.append(
                {
                    "vendor": "amd",
                    "pci": f"{values.get('domain', 0):04x}:{bus:02x}:{device:02x}.0",
                    "architecture": f"gfx{target // 10000}{target // 100 % 100:x}{target % 100:x}" if target else None,
                    "memory_bytes": int(bank[1]) if bank else None,
                }
            )
    return gpus


def _nvidia_gpus(root: Path) -> list[Gpu]:
    addresses = sorted(path.name for path in (root / "proc/driver/nvidia/gpus").glob("*"))
    query = ["nvidia-smi", "--query-gpu=pci.bus_id,compute_cap,memory.total,memory.reserved", "--format=csv"]
    return described_by_nvidia_smi(addresses, attempt(query, 60).stdout if addresses else "")


def described_by_nvidia_smi(addresses: Sequence[str], table: str) -> list[Gpu]:
    """Memory is not in sysfs. A program can have the total less what the driver reserves."""
    gpus: dict[str, Gpu] = {
        pci: {"vendor": "nvidia", "pci": pci, "architecture": None, "memory_bytes": None} for pci in addresses
    }
    for pci, major, minor, total, reserved in re.findall(
        r"(\w{4}:\w\w:\w\w\.\d), (\d+)\.(\d), (\d+) MiB, (\d*)", table
    ):
        if pci.lower() in gpus:
            gpus[pci.lower()]["architecture"] = f"sm{major}{minor}"
            gpus[pci.lower()]["memory_bytes"] = (int(total) - int(reserved or 0)) * 2**20
    return list(gpus.values())
