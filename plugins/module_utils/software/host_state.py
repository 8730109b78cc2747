"""All that the roles which prepare a bare machine decide by."""

from __future__ import annotations

import os
import re
import shutil
from collections.abc import Sequence
from pathlib import Path
from typing import TypedDict

from ..base import systemd
from ..base.system import SEARCH_PATH, attempt, is_installed, read_line, read_text
from ..hardware.gpus import amd_gpus
from ..hardware.machine import Machine, read_machine
from ..hardware.pci_config import read_acs_bridges
from . import boot, nic_firmware, proxy, repositories
from .docker_daemon import Daemon, read_daemon
from .holds import Holds, read_holds
from .image_store import Room, docker_info, image_folders, least_room
from .installed import Build, matching, read_builds, read_packages
from .kernel_modules import field_on_disk, signing_key_is_enrolled, version_on_disk
from .resolve import native_names

FABRIC_MANAGER = "nvidia-fabricmanager.service"
MELLANOX = "15b3:"
_PROGRAMS = ("docker", "nvidia-smi", "nvidia-ctk", "flint", "mstflint", "setpci", "apparmor_parser")
_PACKAGES = (
    *("amdgpu*", "amdrocm*", "amd-smi*", "rocm*", "hip*", "doca*", "*mlnx*", "*nvidia*", "libcuda*", "cuda*"),
    *("dkms", "epel-release", "linux-image-*", "linux-headers-*", "linux-modules-*", "kernel*"),
    *("docker.io", "podman-docker", "python3-dnf-plugin-versionlock", "needrestart", "gcc-c++"),
)


class HostState(TypedDict):
    """`offering` names the GPU drivers that offer a GPU, and `on_disk` what the running kernel would load."""

    machine: Machine
    packages: dict[str, list[str]]
    repositories: list[str]
    holds: Holds
    programs: list[str]
    python: str
    builds: list[Build]
    on_disk: dict[str, str]
    offering: list[str]
    has_mlx5_ib: bool
    peer_memory_is_built: bool
    may_load_builds: bool
    fabric_manager: bool
    has_apparmor: bool
    flashed: dict[str, str]
    boot: boot.Boot
    numa_balancing: str | None
    acs_bridges: list[str]
    login: str | None
    gpu_groups: dict[str, list[str]]
    proxy: dict[str, str]
    docker: Daemon | None
    docker_is_snap: bool
    room_for_images: Room


def read_host_state(watched: Sequence[str] = (), *, flashed: bool = False) -> HostState:
    """`watched` names more packages. Reading the NICs' flash takes a second for each, so it is done on request."""
    machine, root = read_machine(), Path("/")
    manager, functions, booting = machine["system"]["manager"], machine["functions"], boot.read_boot()
    packages, docker = read_packages(manager), docker_info()
    kinds = {function["kind"] for function in functions}
    cards = [function["pci"] for function in functions if function["id"].startswith(MELLANOX)]
    modules = {"amdgpu": "amd" in kinds, "nvidia": "nvidia" in kinds, "mlx5_core": bool(cards)}
    offers = {"amdgpu": amd_gpus(root), "nvidia": list(root.glob("proc/driver/nvidia/gpus/*"))}
    groups = re.findall(r"^(render|video):[^:]*:\d+:(.*)$", read_text(root / "etc/group") or "", re.MULTILINE)
    return {
        "machine": machine,
        "packages": {
            name: packages[name] for name in matching(packages, [*_PACKAGES, *native_names(watched, manager)])
        },
        "repositories": repositories.read_names(),
        "holds": read_holds(manager),
        "programs": [name for name in _PROGRAMS if is_installed(name)],
        "python": ".".join(re.findall(r"\d+", attempt(["python3", "-I", "-S", "-V"]).stdout)[:2]),
        "builds": read_builds() if any(modules.values()) else [],
        "on_disk": {module: version_on_disk(module) for module, needed in modules.items() if needed},
        "offering": [module for module, gpus in offers.items() if gpus],
        "has_mlx5_ib": bool(cards) and field_on_disk("mlx5_ib", "name") is not None,
        "peer_memory_is_built": "nvidia" in kinds and "ib_" in (field_on_disk("nvidia_peermem", "depends") or ""),
        "may_load_builds": not machine["secure_boot"] or signing_key_is_enrolled(),
        "fabric_manager": "nvswitch" in kinds and systemd.state(FABRIC_MANAGER)["active"],
        "has_apparmor": read_line(root / "sys/module/apparmor/parameters/enabled") == "Y",
        "flashed": nic_firmware.read_flashed(cards) if flashed and not machine["guest"] else {},
        "boot": booting,
        "numa_balancing": read_line(root / "proc/sys/kernel/numa_balancing"),
        "acs_bridges": (read_acs_bridges(root) or []) if boot.ACS_UNIT in booting["enabled_units"] else [],
        "login": os.environ.get("SUDO_USER"),
        "gpu_groups": {group: re.findall(r"[^,]+", members) for group, members in groups},
        "proxy": proxy.read_state(),
        "docker": read_daemon(docker),
        "room_for_images": least_room(image_folders(docker)),
        "docker_is_snap": (shutil.which("docker", path=SEARCH_PATH) or "").startswith("/snap/"),
    }
