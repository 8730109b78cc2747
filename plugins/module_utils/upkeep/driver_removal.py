"""The packages and files of the drivers that came from Rackrail's repositories."""

from __future__ import annotations

from pathlib import Path

from ..base import systemd
from ..base.changes import Changes
from ..software import boot, repositories
from ..software.installed import matching, read_packages

# By repository. All of ROCm depends on rocm-core, and goes with it.
_PACKAGES = {
    "amdgpu": ("amdgpu-dkms*",),
    "rocm": ("rocm-core*",),
    "amdrocm": ("amdrocm*",),
    "amd-graphics": (),
    "doca": ("doca-*", "mlnx-ofed-kernel*", "*mlnx-ofa_kernel*"),
    "cuda": ("nvidia-*", "libnvidia-*", "kmod-nvidia*", "libcuda1", "libcudadebugger1", "cuda-drivers*"),
    "nvidia-container-toolkit": ("nvidia-container-*", "libnvidia-container*"),
    # They are added only for the kernel's headers that a driver is built with.
    "rocky-vault": (),
    "rocky-vault-kickstart": (),
}


def _ours() -> dict[str, tuple[str, ...]]:
    return {name: _PACKAGES[name] for name in repositories.read_names() if name in _PACKAGES}


def read_driver_packages(manager: str | None) -> list[str]:
    return matching(read_packages(manager), [pattern for patterns in _ours().values() for pattern in patterns])


def forget_drivers(changes: Changes) -> None:
    """Once their packages are gone."""
    systemd.shut_down(changes, boot.AMDGPU_UNIT)
    changes.remove(Path(boot.unit_file(boot.AMDGPU_UNIT)))
    changes.remove(Path(boot.PEER_MEMORY_FILE))
    for name in _ours():
        repositories.remove(changes, name)
