"""Versions against the baseline. One that merely differs may work well, so none of these can fail."""

from ...module_utils.hardware.pci import Function
from ...module_utils.software.host_state import MELLANOX
from ...module_utils.software.installed import has_version
from ..base.tables import table
from .subject import Subject
from .verdicts import Verdict, by_value, not_applicable, passed, warned

_DOCA_PACKAGES = ("doca-ofed", "doca-roce", "doca-networking", "doca-all", "doca-host")
_DKMS_MODULES = ("amdgpu", "nvidia", "mlnx-ofed-kernel", "mlnx-ofa_kernel")
_NO_MELLANOX = not_applicable("the node has no ConnectX NIC")


def operating_system(node: Subject) -> Verdict:
    fix = "If the drivers misbehave, install the expected operating system."
    return _compare(node.baseline.software.get("os"), node.machine["system"]["name"], fix)


def kernel(node: Subject) -> Verdict:
    fix = "If the drivers misbehave, boot the expected kernel."
    return _compare(node.baseline.software.get("kernel"), node.machine["kernel"], fix)


def rocm(node: Subject) -> Verdict:
    pinned, found = node.settings.rocm_version, node.machine["rocm"]
    if not (found or pinned or any(service.engine.venv for service in node.services.values())):
        return not_applicable("none is installed, and an engine's image has its own")
    wanted = pinned or node.baseline.software.get("rocm")
    return _compare(wanted, found or "none", f"`rackrail deploy` installs it with rackrail_rocm_version: {wanted}.")


def driver_version(node: Subject) -> Verdict:
    pinned = node.settings.nvidia_version
    if node.vendor == "amd":
        release = node.settings.amdgpu_version or node.settings.rocm_version
        pinned = table("drivers")["rocm"][release]["module"] if release else None
    fix = f"`rackrail deploy` replaces it if rackrail_{node.driver}_version is set."
    return _compare(pinned or node.baseline.software.get("driver"), _loaded(node, node.driver), fix)


def doca(node: Subject) -> Verdict:
    if not _has_mellanox(node):
        return _NO_MELLANOX
    packages = node.facts["host"]["packages"]
    wanted = node.settings.doca_version or node.baseline.software.get("doca")
    found = next((packages[name][0] for name in _DOCA_PACKAGES if name in packages), "none")
    return _compare(wanted, found, f"`rackrail deploy` installs it with rackrail_doca_version: {wanted}.")


def nic_driver(node: Subject) -> Verdict:
    if not _has_mellanox(node):
        return _NO_MELLANOX
    pinned = node.settings.doca_version
    wanted = table("drivers")["doca"][pinned]["module"] if pinned else node.baseline.software.get("nic_driver")
    return _compare(wanted, _loaded(node, "mlx5_core"), "It comes with DOCA: set rackrail_doca_version, and reboot.")


def nic_firmware(node: Subject) -> Verdict:
    judged = [(nic, wanted) for nic in node.nics if (wanted := _firmware_for(node, nic))]
    if not judged:
        return not_applicable("no RDMA NIC has a baseline")
    expected = " or ".join(sorted({wanted for __, wanted in judged}))
    if others := {nic["pci"]: nic["firmware"] or "unknown" for nic, wanted in judged if nic["firmware"] != wanted}:
        fix = "`rackrail deploy` flashes an image that rackrail_nic_firmware names."
        return warned(expected, by_value(others), "Only the provider can change it." if node.machine["guest"] else fix)
    return passed(expected)


def _firmware_for(node: Subject, nic: Function) -> str | None:
    for image in node.settings.nic_firmware:
        if image.psid == nic["psid"]:
            return image.version
    wanted = node.baseline.software.get("nic_firmware")
    if not wanted or not nic["id"].startswith(MELLANOX):
        return None
    # The first number names the chip, and another chip's firmware is not comparable.
    return wanted if (nic["firmware"] or wanted).partition(".")[0] == wanted.partition(".")[0] else None


def dkms(node: Subject) -> Verdict:
    running = node.machine["kernel"]
    builds = [build for build in node.facts["host"]["builds"] if build["name"].startswith(_DKMS_MODULES)]
    if not builds:
        return not_applicable("DKMS holds no GPU or NIC driver")
    ready = {build["name"] for build in builds if build["kernel"] == running and build["state"] == "installed"}
    expected = f"modules installed for {running}"
    if missing := sorted({build["name"] for build in builds} - ready):
        fix = "Install the running kernel's headers, then run `dkms autoinstall`."
        return warned(expected, f"{', '.join(missing)} not installed for it", fix)
    return passed(expected, ", ".join(sorted(ready)))


def _loaded(node: Subject, module: str) -> str:
    return node.machine["modules"].get(module, "none is loaded") or "the kernel's own"


def _has_mellanox(node: Subject) -> bool:
    return any(device["kind"] == "nic" and device["id"].startswith(MELLANOX) for device in node.machine["functions"])


def _compare(wanted: str | None, found: str, fix: str) -> Verdict:
    if wanted is None:
        return not_applicable(f"{found}; this GPU has no baseline for it")
    # A .0 release may leave out its zero.
    return passed(wanted, found) if has_version(f"{found}.0", wanted) else warned(wanted, found, fix)
