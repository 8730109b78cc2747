"""What the health checks read on a node. Whatever cannot be read is None, and nothing here raises."""

from __future__ import annotations

import re
import time
from pathlib import Path

from ..base.system import read_line
from .gpu_health import GpuHealth, read_gpu_health
from .kernel_log import Event, read_events
from .machine import Machine
from .pci_config import read_acs_bridges
from .pci_links import PciRoute, read_route


class Health(GpuHealth):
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
    routes = {device["pci"]: read_route(root / "sys/bus/pci/devices" / device["pci"]) for device in watched}
    memory = re.search(r"^MemTotal:\s+(\d+) kB", read_line(root / "proc/meminfo") or "", re.MULTILINE)
    return {
        "clock": time.time(),
        "memory_bytes": int(memory[1]) * 1024 if memory else None,
        "bios": read_line(root / "sys/class/dmi/id/bios_version"),
        "numa_balancing": read_line(root / "proc/sys/kernel/numa_balancing"),
        "acs_bridges": read_acs_bridges(root),
        "routes": {pci: route for pci, route in routes.items() if route},
        "kernel_log": read_events(root) if watched else None,
        **read_gpu_health(machine, root),
    }
