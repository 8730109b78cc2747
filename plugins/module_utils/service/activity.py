"""What a node is doing now, for `status`: its engines' load and its GPUs'."""

from __future__ import annotations

from ..contracts.release import Probe
from ..engine.client import Unproven, engine_of
from ..engine.metrics import load_in
from ..hardware.gpu_health import read_gpu_health
from ..hardware.gpus import read_hardware
from ..hardware.machine import read_machine
from .node_report import GpuReport, Load


def read_load(probe: Probe) -> Load | None:
    try:
        load = load_in("\n".join(server.request("/metrics")[1] for server in engine_of(probe, 5).each_server()))
    except Unproven:
        return None
    return load and Load(running=load[0], waiting=load[1], kv_cache=load[2])


def read_gpus() -> list[GpuReport]:
    states = read_gpu_health(read_machine())["gpus"]

    def gib(size: int | None) -> float | None:
        return None if size is None else round(size / 2**30, 1)

    return [
        {
            "number": number,
            "pci": gpu["pci"],
            "busy_percent": state.get("busy_percent"),
            "memory_used_gib": gib(state.get("memory_used")),
            "memory_gib": gib(state.get("memory_total")),
            "temperature": state.get("temperature"),
        }
        for number, gpu in enumerate(read_hardware()["gpus"])
        for state in [states.get(gpu["pci"], {})]
    ]
