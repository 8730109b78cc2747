"""The roles that prepare a bare machine. The plan, and each role when it runs, ask the same functions."""

from collections.abc import Callable

from ..base.problems import Problems
from . import amd, connectx, nvidia, tuning
from .work import Server, Work

# In the order of site.yml. NVIDIA's driver builds its peer-memory module against DOCA's.
ROLES: dict[str, Callable[[Server], Work]] = {
    "amdgpu": amd.amdgpu,
    "rocm": amd.rocm,
    "doca": connectx.doca,
    "nvidia": nvidia.nvidia,
    "nic_firmware": connectx.nic_firmware,
    "tuning": tuning.tuning,
}


def plan_metal(server: Server) -> dict[str, Work]:
    problems, works = Problems(), {}
    for role, decide in ROLES.items():
        with problems.collect():
            works[role] = decide(server)
    problems.raise_any()
    return works


def reboot_reasons(server: Server, *, foreseen: bool = False) -> list[str]:
    """A reboot is of no use until the driver is built, the card flashed or GRUB set. `foreseen` takes that as done."""
    reasons = []
    for work in plan_metal(server).values():
        waits = work.module or work.flash or any("grub" in argv[0] for argv in work.commands)
        if work.reboot and (foreseen or not waits):
            reasons.append(work.reboot)
    return reasons
