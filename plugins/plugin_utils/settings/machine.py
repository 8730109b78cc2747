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
        raise refusal("a login is not one text", "Write each as {registry: HOST, username: NAME, password: SECRET}.")
    # An unknown key is not shown, since it may be a piece of the password.
    if not parsers.mapping(raw).keys() <= {"registry", "username", "password"}:
        fix = "Put a space after each colon, and the password in quotes."
        raise refusal("a login has another key than registry, username and password", fix)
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
    """`MI250`, `MI300X`, `MI325X`, `MI355X`, `A100-80`, `L40`, `H100`, `H200` or another, for offline plans. `cpu` runs
    a CPU engine and ignores any GPU. Default: discovered."""
    rocm_version: str | None = setting(_rocm_release())
    """`6.3.3`, `6.4.3`, `7.0.2`, `7.1.1`, `7.2.4`, `10.1.0`, the start of one, or `newest`. Default: keep; else the
    driver's."""
    rocm_packages: tuple[str, ...] | None = setting(parsers.list_of(_package))
    """`[]` for none. `[rocm]` is all of it, whose UCX can conflict with DOCA's. Default: `rocm-hip-sdk`,
    `amd-smi-lib`; with only images, `rocm-hip-runtime-dev` (on dnf, `-devel`) in the SDK's place."""
    amdgpu_version: str | None = setting(_rocm_release("driver", "module"))
    """The driver, by its ROCm release, its own release (`30.10.2`) or its module (`6.14.14`). Default: keep; else that
    of `rackrail_rocm_version`, or of 7.0.2."""
    peer_memory: bool | None = setting(parsers.boolean)
    """Whether NICs must reach AMD GPUs' memory as [peer memory](#peer-memory). Default: true for MoRI across nodes."""
    gpu_users: tuple[str, ...] | None = setting(parsers.list_of(_user))
    """Users for the groups `render` and `video`. Default: the login."""
    doca_version: str | None = setting(parsers.one_of(*table("drivers")["doca"]))
    """The DOCA-Host release: `2.9.3` or `3.2.3`. Default: keep; else `2.9.3`, or `3.2.3` on Debian 13 and from RHEL
    9.7 on."""
    doca_profile: str = setting(parsers.one_of("doca-ofed", "doca-roce", "doca-networking", "doca-all"), "doca-ofed")
    """Or `doca-roce`, `doca-networking`, `doca-all`."""
    nic_firmware: tuple[FirmwareImage, ...] = setting(_firmware_images, ())
    """One image for each PSID. Add `downgrade: true` to one that may replace a newer version."""
    nvidia_version: str | None = setting(
        parsers.quoted(parsers.matching(r"\d{3}\.\d+(\.\d+)?", "a driver's version", "580.196.07"))
    )
    """Any full version in NVIDIA's repository. RHEL 9.8 needs 580 or later. Default: keep; else `580.196.07`, or
    `595.112.07` on Debian 13."""
    nvidia_modules: str = setting(parsers.one_of("open", "proprietary"), "open")
    """Or `proprietary`, for a driver that is being installed."""
    cuda_version: str | None = setting(parsers.matching(r"\d+\.\d+", "a CUDA version", "12.9"))
    """A CUDA toolkit for the host, such as `12.9`."""
    container_toolkit_version: str | None = setting(parsers.version)
    """NVIDIA's container toolkit. Default: keep; else `1.20.0`."""
    docker_version: str | None = setting(parsers.version)
    """For a node of the RHEL family that has no Docker. Debian and Ubuntu get their own `docker.io`, with `apparmor` if
    the kernel has that on. Default: `28.5.2`."""
    docker_data_path: str | None = setting(parsers.matching(r"(/[\w+-][\w.+-]*)+/?", "a plain path", "/mnt/nvme0"))
    """A folder on a local disk with room for [images](../guides/storage.md#images). Default: Docker's own, in
    `/var/lib`."""
    kernel_arguments: tuple[str, ...] | None = setting(_kernel_arguments)
    """Added through GRUB or grubby. With grubby, one that leaves the list stays until you remove it. Default: the GPU's
    [baseline](../reference/checks.md#baselines); none in a guest."""
    numa_balancing: bool | None = setting(parsers.boolean)
    """`false` turns it off, and `true` leaves it to the system. Default: off with AMD GPUs."""
    memlock: bool | None = setting(parsers.boolean)
    """Unlimited locked memory for logins. Engines have it anyway. Default: true with GPUs."""
    disable_acs: bool = setting(parsers.boolean, False)
    """Turn PCIe ACS off, now and at each boot. That ends the isolation which VMs on the node rely on. It has no
    effect in a guest."""
    holds: bool = setting(parsers.boolean, True)
    """Hold the vendors' driver packages and the kernel, with `apt-mark` or dnf's versionlock."""
    reboot: bool = setting(parsers.boolean, False)
    """Whether this host may be rebooted. If not, the run stops and names every host that needs it, and why."""
    reboot_batch: int = setting(parsers.integer(1, 10000), 1)
    """How many go down at once. A batch that does not come back ends the run."""
    reboot_timeout: int = setting(parsers.integer(30, 86400), 1800)
    """Seconds that a host may take."""
    mirrors: Mapping[str, str] = setting(_mirrors, {})
    """Replaces the start of a repository's or a key's address. The longest start wins, so `.../el/9.8` can be sent to
    `.../el/9.6`."""
    registry_logins: tuple[RegistryLogin, ...] = setting(parsers.list_of(_registry_login, split=False), (), secret=True)
    """For [private registries](../guides/storage.md#images): a list of `{registry, username, password}`."""
    pip_index: str | None = setting(parsers.text, secret=True)
    """The index for the engine's venv and the downloader. Default: the node's own."""
    proxy: ProxySetting | None = setting(proxy_setting, secret=True)
    """An address, or a mapping of `http_proxy`, `https_proxy` and `no_proxy`. Unset, Rackrail's proxy settings are
    taken out again."""
    no_proxy: tuple[str, ...] = setting(parsers.list_of(bypassed_host), ())
    """Hosts and domains that are reached directly. The nodes always are."""
