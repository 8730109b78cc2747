"""What a node is beneath its drivers: the operating system, the kernel, and whether it is a guest."""

from __future__ import annotations

import re
from pathlib import Path
from typing import TypedDict

from ..base.system import read_line, read_text
from .pci import Function, read_functions

_SECURE_BOOT = "sys/firmware/efi/efivars/SecureBoot-8be4df61-93ca-11d2-aa0d-00e098032b8c"
_MODULES = ("amdgpu", "nvidia", "nouveau", "mlx5_core", "mlx5_ib", "nvidia_peermem")


class System(TypedDict):
    """`id` and `version` are os-release's, such as rocky and 9.6. `manager` is apt, dnf or None."""

    name: str
    id: str
    version: str
    manager: str | None


class Machine(TypedDict):
    """`modules` has the loaded drivers' versions, and "" for one that came with the kernel and has none."""

    system: System
    kernel: str
    kernel_arguments: list[str]
    boot_id: str
    cpu_vendor: str
    guest: bool
    secure_boot: bool
    functions: list[Function]
    modules: dict[str, str]
    rocm: str | None


def read_machine(root: Path = Path("/")) -> Machine:
    with (root / "proc/cpuinfo").open() as stream:
        first_cpu = stream.read(8192)
    loaded = [root / "sys/module" / name for name in _MODULES]
    return {
        "system": read_system(root),
        "kernel": read_kernel(root),
        "kernel_arguments": (read_line(root / "proc/cmdline") or "").split(),
        "boot_id": read_boot_id(root),
        "cpu_vendor": "intel" if "GenuineIntel" in first_cpu else "amd" if "AuthenticAMD" in first_cpu else "other",
        "guest": bool(re.search(r"^flags\s*:.* hypervisor\b", first_cpu, re.MULTILINE)),
        "secure_boot": (read_line(root / _SECURE_BOOT) or "").endswith("\x01"),
        "functions": read_functions(root),
        "modules": {path.name: read_line(path / "version") or "" for path in loaded if path.is_dir()},
        "rocm": _rocm_version(root),
    }


def read_kernel(root: Path = Path("/")) -> str:
    return read_line(root / "proc/sys/kernel/osrelease") or ""


def read_boot_id(root: Path = Path("/")) -> str:
    return read_line(root / "proc/sys/kernel/random/boot_id") or ""


def read_system(root: Path = Path("/")) -> System:
    text = read_text(root / "etc/os-release") or ""
    fields = dict(re.findall(r"""^(\w+)=["']?(.*?)["']?$""", text, re.MULTILINE))
    family = {fields.get("ID"), *fields.get("ID_LIKE", "").split()}
    return {
        "name": fields.get("PRETTY_NAME", "an unknown system"),
        "id": fields.get("ID", ""),
        "version": fields.get("VERSION_ID", ""),
        "manager": "apt" if family & {"debian", "ubuntu"} else "dnf" if "rhel" in family else None,
    }


def _rocm_version(root: Path) -> str | None:
    """From 7.14 on, ROCm lies in a folder beneath /opt/rocm. The file may add a build number."""
    for name in ("opt/rocm/core/.info/version", "opt/rocm/.info/version"):
        if version := read_line(root / name):
            return version.partition("-")[0]
    cores = [path.name[len("core-") :] for path in (root / "opt/rocm").glob("core-*.*")]
    return max(cores, key=lambda name: [int(part) for part in re.findall(r"\d+", name)], default=None)
