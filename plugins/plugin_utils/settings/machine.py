"""The settings of a bare machine: drivers, firmware, tuning, reboots, and where packages come from."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from ..base import parsers
from ..base.parsers import read_settings, setting
from ..base.problems import refusal
from ..base.tables import table
from .proxy import ProxySetting, bypassed_host, proxy_setting

_ADDRESS = r"https?://[\w.:\[\]-]+(/[\w.~%+=:/-]*)?"
_kernel_argument = parsers.matching(r"[\w.,:=/+@-]+", "a kernel argument", "iommu=pt")


def _rocm_release(*columns: str) -> Callable[[Any], str]:
    """A release of the table by the start of its number, as in 6.3, or by its value in another column."""

    def read_release(raw: Any) -> str:
        asked, rows = parsers.text(raw).lower(), table("drivers")["rocm"]
        # YAML reads 31.60 and 30.10 as numbers, and drops the zero.
        starts = [f"{asked}.", f"{asked}0."] if isinstance(raw, float) else [f"{asked}."]
        names = {release: (release, *(row[column] for column in columns)) for release, row in rows.items()}
        for group in range(len(columns) + 1):
            found = [release for release, aliases in names.items() if f"{aliases[group]}.".startswith(tuple(starts))]
            if found or asked == "newest":
                return str((found or list(rows))[-1])
        known = ", ".join(dict.fromkeys(name for aliases in names.values() for name in aliases[:2]))
        raise refusal(f"{raw!r} is not in the table of releases", f"Choose from: {known}, newest.")

    return read_release


def _kernel_arguments(raw: Any) -> tuple[str, ...]:
    """An argument can have commas of its own."""
    is_line = isinstance(raw, str) and not raw.lstrip().startswith("[")
    return parsers.list_of(_kernel_argument)(raw.split() if is_line else raw)


def _mirrors(raw: Any) -> dict[str, str]:
    mirrors = {vendor: parsers.text(mirror) for vendor, mirror in parsers.mapping(raw).items()}
    if any("@" in mirror for mirror in mirrors.values()):
        fix = "Leave it out, and give it to apt or dnf in the node's own configuration."
        raise refusal("a mirror's password would be in a file that every user can read", fix)
    for vendor, mirror in mirrors.items():
        parsers.matching(r"https://\S*", "the start of a vendor's address", "https://repo.radeon.com")(vendor)
        parsers.matching(_ADDRESS, "an address", "https://mirror.example.com/radeon")(mirror)
    return mirrors


@dataclass(frozen=True)
class FirmwareImage:
    source: str = setting(parsers.matching(rf"{_ADDRESS}|/.+", "an address or a path on the node", "/srv/fw.bin"))
    sha256: str = setting(parsers.matching(r"[0-9a-fA-F]{64}", "a SHA-256", "the output of sha256sum"))
    psid: str = setting(parsers.matching(r"\w+", "a PSID", "MT_0000000838"))
    version: str = setting(parsers.matching(r"\d+\.\d+\.\d+", "a firmware's version", "28.46.3048"))
    downgrade: bool = setting(parsers.boolean, False)


def _firmware_images(raw: Any) -> tuple[FirmwareImage, ...]:
    images = parsers.list_of(lambda item: read_settings(FirmwareImage, item))(raw)
    for image in images:
        if missing := [name for name, value in vars(image).items() if value is None]:
            raise refusal(f"an image lacks its {' and '.join(missing)}", "Give source, sha256, psid and version.")
    if len({image.psid for image in images}) < len(images):
        raise refusal("two images have the same PSID", "Give one image for each PSID.")
    return images


@dataclass(frozen=True)
class RegistryLogin:
    registry: str = setting(parsers.matching(r"[\w.-]+(:\d+)?", "a registry's host", "registry.example.com:5000"))
    username: str = setting(parsers.text)
    password: str = setting(parsers.quoted(parsers.text), secret=True)


def _registry_login(raw: Any) -> RegistryLogin:
    if isinstance(raw, str) and not raw.lstrip().startswith("{"):
        raise refusal(
            "a login must be a mapping, not text", "Write each as {registry: HOST, username: NAME, password: SECRET}."
        )
    # An unknown key is not shown, since it may be a piece of the password.
    if not parsers.mapping(raw).keys() <= {"registry", "username", "password"}:
        fix = "Put a space after each colon, and the password in quotes."
        raise refusal("a login has a key other than registry, username and password", fix)
    login = read_settings(RegistryLogin, raw)
    if missing := [name for name, value in vars(login).items() if not value]:
        raise refusal(f"a login lacks its {' and '.join(missing)}", "Give registry, username and password.")
    return login


_package = parsers.matching(r"[a-z0-9][\w.+-]*", "a package's name", "rocm")
_user = parsers.matching(r"\w[\w.@-]*", "a user's name", "ubuntu")


@dataclass(frozen=True)
class MetalSettings:
    """A version that is None keeps a driver that works, and installs the default where none does."""

    gpu_model: str | None = setting(lambda raw: parsers.text(raw).upper())
    """The GPU model for offline plans: `MI250`, `MI300X`, `MI325X`, `MI355X`, `A100-80`, `L40`, `H100`, `H200` or
    another. `cpu` runs the engine on the CPU and ignores any GPU. Default: discovered."""
    rocm_version: str | None = setting(_rocm_release())
    """The ROCm release: `6.3.3`, `6.4.3`, `7.0.2`, `7.1.1`, `7.2.4`, `10.1.0`, a prefix such as `6.3`, or `newest`.
    Default: the installed release, else the one that matches the driver."""
    rocm_packages: tuple[str, ...] | None = setting(parsers.list_of(_package))
    """The ROCm packages to install, or `[]` for none. `[rocm]` installs all of ROCm, including a UCX that can conflict
    with DOCA's. Default: `rocm-hip-sdk` and `amd-smi-lib`; if vLLM runs only in containers, `rocm-hip-runtime-dev`
    (`-devel` with dnf) replaces the SDK."""
    amdgpu_version: str | None = setting(_rocm_release("driver", "module"))
    """The amdgpu driver, given as a ROCm release, a driver release (`30.10.2`) or a module version (`6.14.14`).
    Default: the installed driver if it works, else the driver of `rackrail_rocm_version` or of ROCm 7.0.2."""
    peer_memory: bool | None = setting(parsers.boolean)
    """Whether the NICs need [peer memory](#peer-memory) support to access AMD GPUs' memory. Default: true if a service
    uses MoRI across nodes."""
    gpu_users: tuple[str, ...] | None = setting(parsers.list_of(_user))
    """Users to add to the groups `render` and `video`. Default: the SSH user."""
    doca_version: str | None = setting(parsers.one_of(*table("drivers")["doca"]))
    """The DOCA-Host release: `2.9.3` or `3.2.3`. Default: the installed driver if it works, else `2.9.3` (`3.2.3` on
    Debian 13, and on RHEL 9.7 or later)."""
    doca_profile: str = setting(parsers.one_of("doca-ofed", "doca-roce", "doca-networking", "doca-all"), "doca-ofed")
    """The DOCA profile to install: `doca-ofed`, `doca-roce`, `doca-networking` or `doca-all`."""
    nic_firmware: tuple[FirmwareImage, ...] = setting(_firmware_images, ())
    """The NIC firmware images to flash, one for each PSID. Add `downgrade: true` to an image to let it replace a newer
    version."""
    nvidia_version: str | None = setting(
        parsers.quoted(parsers.matching(r"\d{3}\.\d+(\.\d+)?", "a driver's version", "580.196.07"))
    )
    """The NVIDIA driver, as any full version in NVIDIA's repository. RHEL 9.8 needs 580 or later. Default: the
    installed driver if it works, else `580.196.07` (`595.112.07` on Debian 13)."""
    nvidia_modules: str = setting(parsers.one_of("open", "proprietary"), "open")
    """Which kernel modules to use when Rackrail installs NVIDIA's driver: `open` or `proprietary`."""
    cuda_version: str | None = setting(parsers.matching(r"\d+\.\d+", "a CUDA version", "12.9"))
    """The version of the CUDA toolkit to install on the host, such as `12.9`."""
    container_toolkit_version: str | None = setting(parsers.version)
    """The version of NVIDIA's container toolkit. Default: the installed version, else `1.20.0`."""
    docker_version: str | None = setting(parsers.version)
    """The Docker version to install on a RHEL-family node that has no Docker. Debian and Ubuntu get the distribution's
    `docker.io`, plus `apparmor` if the kernel has AppArmor enabled. Default: `28.5.2`."""
    docker_data_path: str | None = setting(parsers.matching(r"(/[\w+-][\w.+-]*)+/?", "a plain path", "/mnt/nvme0"))
    """Docker's data folder, on a local disk with room for [images](../guides/storage.md#images). Default: Docker's own,
    in `/var/lib`."""
    kernel_arguments: tuple[str, ...] | None = setting(_kernel_arguments)
    """Kernel arguments to add, through GRUB or grubby. With grubby, an argument that you delete from this list stays on
    the node until you remove it there. Default: those in the GPU's [baseline](../reference/checks.md#baselines); none
    in a VM."""
    numa_balancing: bool | None = setting(parsers.boolean)
    """`false` turns NUMA balancing off, and `true` leaves the system's setting alone. Default: off with AMD GPUs."""
    memlock: bool | None = setting(parsers.boolean)
    """Allow login sessions unlimited locked memory. Engines always have it. Default: true on nodes with GPUs."""
    disable_acs: bool = setting(parsers.boolean, False)
    """Turn PCIe ACS off, now and at each boot, which removes the isolation that VMs on the node rely on. This has no
    effect if the node is itself a VM."""
    holds: bool = setting(parsers.boolean, True)
    """Hold the kernel and the vendors' driver packages at their versions, with `apt-mark` or dnf's versionlock."""
    reboot: bool = setting(parsers.boolean, False)
    """Whether Rackrail may reboot this host. If it may not, the run stops and lists every host that needs a reboot,
    with the reason."""
    reboot_batch: int = setting(parsers.integer(1, 10000), 1)
    """How many hosts reboot at once. If a batch does not come back, the run stops."""
    reboot_timeout: int = setting(parsers.integer(30, 86400), 1800)
    """Seconds to wait for a host to come back after a reboot."""
    mirrors: Mapping[str, str] = setting(_mirrors, {})
    """Maps the URL prefix of a repository or signing key to your mirror's. The longest matching prefix is used, so you
    can redirect `.../el/9.8` to `.../el/9.6`."""
    registry_logins: tuple[RegistryLogin, ...] = setting(parsers.list_of(_registry_login, split=False), (), secret=True)
    """Logins for [private registries](../guides/storage.md#images), as a list of `{registry, username, password}`."""
    pip_index: str | None = setting(parsers.text, secret=True)
    """The Python package index from which the engine's venv and the model downloader are installed. Default: the node's
    own."""
    proxy: ProxySetting | None = setting(proxy_setting, secret=True)
    """The proxy's URL, or a mapping with `http_proxy`, `https_proxy` and `no_proxy`. If you unset it, Rackrail removes
    the proxy settings that it wrote."""
    no_proxy: tuple[str, ...] = setting(parsers.list_of(bypassed_host), ())
    """Hosts and domains that bypass the proxy. Traffic to the cluster's nodes always bypasses it."""
