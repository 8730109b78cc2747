"""The settings of a bare machine: drivers, firmware, tuning, reboots, and where packages come from."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from . import values
from .problems import refusal
from .proxies import ProxySetting, bypassed_host, proxy_setting
from .tables import table
from .values import read_record, setting

_ADDRESS = r"https?://[\w.:\[\]-]+(/[\w.~%+=:/-]*)?"
_kernel_argument = values.matching(r"[\w.,:=/+@-]+", "a kernel argument", "iommu=pt")


def _rocm_release(*columns: str) -> Callable[[Any], str]:
    """A release of the table by the start of its number, as in 6.3, or by its value in another column."""

    def read_release(raw: Any) -> str:
        asked, rows = values.text(raw).lower(), table("drivers")["rocm"]
        # YAML reads 31.60 and 30.10 as numbers, and drops the zero.
        starts = [f"{asked}.", f"{asked}0."] if isinstance(raw, float) else [f"{asked}."]
        names = {release: (release, *(row[column] for column in columns)) for release, row in rows.items()}
        for group in (0, *range(1, len(columns) + 1)):
            found = [release for release, own in names.items() if f"{own[group]}.".startswith(tuple(starts))]
            if found or asked == "newest":
                return str((found or list(rows))[-1])
        known = ", ".join(dict.fromkeys(name for own in names.values() for name in own[:2]))
        raise refusal(f"{raw!r} is not in the table of releases", f"Choose from: {known}, newest.")

    return read_release


def _kernel_arguments(raw: Any) -> tuple[str, ...]:
    """An argument can have commas of its own."""
    is_line = isinstance(raw, str) and not raw.lstrip().startswith("[")
    return values.list_of(_kernel_argument)(raw.split() if is_line else raw)


def _mirrors(raw: Any) -> dict[str, str]:
    mirrors = {vendor: values.text(mirror) for vendor, mirror in values.mapping(raw).items()}
    if any("@" in mirror for mirror in mirrors.values()):
        fix = "Leave it out, and give it to apt or dnf in the node's own configuration."
        raise refusal("a mirror's password would be in a file that every user can read", fix)
    for vendor, mirror in mirrors.items():
        values.matching(r"https://\S*", "the start of a vendor's address", "https://repo.radeon.com")(vendor)
        values.matching(_ADDRESS, "an address", "https://mirror.example.com/radeon")(mirror)
    return mirrors


@dataclass(frozen=True)
class FirmwareImage:
    source: str = setting(values.matching(rf"{_ADDRESS}|/.+", "an address or a path on the node", "/srv/fw.bin"))
    sha256: str = setting(values.matching(r"[0-9a-fA-F]{64}", "a SHA-256", "the output of sha256sum"))
    psid: str = setting(values.matching(r"\w+", "a PSID", "MT_0000000838"))
    version: str = setting(values.matching(r"\d+\.\d+\.\d+", "a firmware's version", "28.46.3048"))
    downgrade: bool = setting(values.boolean, False)


def _firmware_images(raw: Any) -> tuple[FirmwareImage, ...]:
    images = values.list_of(lambda item: read_record(FirmwareImage, item))(raw)
    for image in images:
        if missing := [name for name, value in vars(image).items() if value is None]:
            raise refusal(f"an image lacks its {' and '.join(missing)}", "Give source, sha256, psid and version.")
    if len({image.psid for image in images}) < len(images):
        raise refusal("two images have the same PSID", "Give one image for each PSID.")
    return images


_package = values.matching(r"[a-z0-9][\w.+-]*", "a package's name", "rocm")
_user = values.matching(r"\w[\w.@-]*", "a user's name", "ubuntu")


@dataclass(frozen=True)
class MetalSettings:
    """A version that is None keeps a driver that works, and installs the default where none does."""

    gpu_model: str | None = setting(lambda raw: values.text(raw).upper())
    rocm_version: str | None = setting(_rocm_release())
    rocm_packages: tuple[str, ...] | None = setting(values.list_of(_package))
    amdgpu_version: str | None = setting(_rocm_release("driver", "module"))
    gpu_users: tuple[str, ...] | None = setting(values.list_of(_user))
    doca_version: str | None = setting(values.one_of(*table("drivers")["doca"]))
    doca_profile: str = setting(values.one_of("doca-ofed", "doca-roce", "doca-networking", "doca-all"), "doca-ofed")
    nic_firmware: tuple[FirmwareImage, ...] = setting(_firmware_images, ())
    nvidia_version: str | None = setting(
        values.spelt(values.matching(r"\d{3}\.\d+(\.\d+)?", "a driver's version", "575.57.08"))
    )
    nvidia_modules: str = setting(values.one_of("open", "proprietary"), "open")
    cuda_version: str | None = setting(values.matching(r"\d+\.\d+", "a CUDA version", "12.9"))
    container_toolkit_version: str | None = setting(values.version)
    docker_version: str | None = setting(values.version)
    kernel_arguments: tuple[str, ...] | None = setting(_kernel_arguments)
    numa_balancing: bool | None = setting(values.boolean)
    memlock: bool | None = setting(values.boolean)
    disable_acs: bool = setting(values.boolean, False)
    holds: bool = setting(values.boolean, True)
    reboot: bool = setting(values.boolean, False)
    reboot_batch: int = setting(values.integer(1, 10000), 1)
    reboot_timeout: int = setting(values.integer(30, 86400), 1800)
    mirrors: Mapping[str, str] = setting(_mirrors, {})
    pip_index: str | None = setting(values.text, secret=True)
    proxy: ProxySetting | None = setting(proxy_setting, secret=True)
    no_proxy: tuple[str, ...] = setting(values.list_of(bypassed_host), ())
