"""What the health checks read on a node. Whatever cannot be read is None, and nothing here raises."""

from __future__ import annotations

import re
import time
from pathlib import Path
from typing import TypedDict

from ..base.system import read_line
from .gpu_health import GpuHealth, read_gpu_health
from .kernel_log import Event, read_events
from .link_errors import PortHealth, read_bus_errors, read_port
from .machine import Machine
from .pci_config import read_acs_bridges
from .pci_links import PciRoute, read_route


class _Counted(TypedDict, total=False):
    """By PCI address. An older bundle has neither."""

    bus_errors: dict[str, dict[str, int]]
    ports: dict[str, PortHealth]


class Health(GpuHealth, _Counted):
    """`routes` has the GPUs and RDMA NICs by PCI address. `clock` is the node's time as it was read."""

    clock: float
    memory_bytes: int | None
    bios: str | None
    numa_balancing: str | None
    acs_bridges: list[str] | None
    routes: dict[str, PciRoute]
    kernel_log: list[Event] | None


def read_health(machine: Machine, root: Path = Path("/")) -> Health:
    functions = machine["functions"]
    watched = [device for device in functions if device["kind"] in ("amd", "nvidia") or device["rdma_device"]]
    folders = {device["pci"]: root / "sys/bus/pci/devices" / device["pci"] for device in watched}
    routes = {pci: read_route(folder) for pci, folder in folders.items()}
    memory = re.search(r"^MemTotal:\s+(\d+) kB", read_line(root / "proc/meminfo") or "", re.MULTILINE)
    return {
        "clock": time.time(),
        "memory_bytes": int(memory[1]) * 1024 if memory else None,
        "bios": read_line(root / "sys/class/dmi/id/bios_version"),
        "numa_balancing": read_line(root / "proc/sys/kernel/numa_balancing"),
        "acs_bridges": read_acs_bridges(root),
        "routes": {pci: route for pci, route in routes.items() if route},
        "bus_errors": {pci: read_bus_errors(folder) for pci, folder in folders.items()},
        "ports": {nic["pci"]: read_port(folders[nic["pci"]], name) for nic in watched if (name := nic["rdma_device"])},
        "kernel_log": read_events(root) if watched else None,
        **read_gpu_health(machine, root),
    }
