"""Kernel arguments, NUMA balancing, locked memory, needrestart, ACS, and holds on the drivers' packages."""

from collections.abc import Sequence

from ...module_utils.software import boot
from ...module_utils.software.holds import KERNEL, ours_to_be
from ...module_utils.software.installed import matching
from ...module_utils.software.resolve import package
from ..base.problems import fault
from ..hardware.baselines import kernel_arguments, single_options
from .drivers import AMDGPU, MLX5, NVIDIA, present_version
from .work import MachineWork, Server

_HEADER = "# Written by Rackrail. Change the inventory, not this file.\n"
# A wildcard in limits.conf leaves root out.
_LIMITS = _HEADER + "".join(f"{who} - memlock unlimited\n" for who in ("*", "root"))
_ACS_UNIT_TEXT = """\
[Unit]
Description=Turn PCIe ACS off, so that GPUs and NICs reach each other without the processor
Before=docker.service network-online.target

[Service]
Type=oneshot
RemainAfterExit=yes
ExecStart=/bin/sh -c 'cd /sys/bus/pci/devices && for device in *; do \\
  if setpci -s "$$device" ECAP_ACS+6.w >/dev/null 2>&1; then setpci -s "$$device" ECAP_ACS+6.w=0000 || exit; fi; done'

[Install]
WantedBy=multi-user.target
"""
# Ubuntu restarts every service whose libraries an unattended update has replaced. Each line adds to the defaults.
_NEEDRESTART = _HEADER + "".join(
    f"$nrconf{{override_rc}}{{qr(^{start})}} = 0;\n" for start in ("rackrail-", "nvidia-fabricmanager")
)


def tuning(server: Server) -> MachineWork:
    work, settings, state = MachineWork(), server.settings, server.state
    _kernel_arguments(server, work)

    stops_balancing = bool(server.gpus("amd")) if settings.numa_balancing is None else not settings.numa_balancing
    if not stops_balancing:
        _file(server, work, boot.SYSCTL_FILE, None)
    elif state["numa_balancing"] is not None:
        _file(server, work, boot.SYSCTL_FILE, _HEADER + "kernel.numa_balancing = 0\n")
    if stops_balancing and state["numa_balancing"] not in (None, "0"):
        work.commands.append(["sysctl", "--write", "kernel.numa_balancing=0"])

    locks = bool(server.gpus()) if settings.memlock is None else settings.memlock
    _file(server, work, boot.LIMITS_FILE, _LIMITS if locks else None)
    if "needrestart" in state["packages"]:
        _file(server, work, boot.NEEDRESTART_FILE, _NEEDRESTART)
    _acs(server, work)
    _holds(server, work)
    return work


def _file(server: Server, work: MachineWork, path: str, text: str | None) -> bool:
    differs = server.state["boot"]["files"].get(path) != text
    if differs:
        work.files[path] = text
    return differs


def _kernel_arguments(server: Server, work: MachineWork) -> None:
    machine, booting, given = server.state["machine"], server.state["boot"], server.settings.kernel_arguments
    wanted = given if given is not None else kernel_arguments(machine) if server.gpus() else ()
    unset = [word for word in wanted if not single_options([word]) <= single_options(booting["arguments"])]
    inactive = [word for word in wanted if not single_options([word]) <= single_options(machine["kernel_arguments"])]
    if booting["loader"] == "grub" and (unset or boot.GRUB_FILE in booting["files"]):
        line = f'GRUB_CMDLINE_LINUX_DEFAULT="$GRUB_CMDLINE_LINUX_DEFAULT {" ".join(wanted)}"\n'
        if _file(server, work, boot.GRUB_FILE, _HEADER + line if wanted else None) or unset:
            work.commands.append(["update-grub"])
    elif booting["loader"] == "grubby" and unset:
        arguments = " ".join(_with_other_pci_options(wanted, booting["arguments"]))
        work.commands.append(["grubby", "--update-kernel=ALL", f"--args={arguments}"])
    elif booting["loader"] is None and inactive:
        raise fault(
            f"its kernel needs {' '.join(inactive)}, but it boots through neither GRUB nor grubby",
            "Add that where the node boots from, or set rackrail_kernel_arguments: [].",
        )
    if inactive:
        work.reboot = f"the kernel runs without {' '.join(inactive)}"


def _with_other_pci_options(wanted: Sequence[str], present: Sequence[str]) -> list[str]:
    """grubby replaces every argument of the same name, but the kernel takes pci= many times."""
    subjects = {argument.split("=")[1] for argument in wanted if argument.startswith("pci=")}
    options = sorted(option for option in single_options(present) if option.startswith("pci="))
    others = [option for option in options if subjects and option.split("=")[1] not in subjects]
    return [*others, *wanted]


def _acs(server: Server, work: MachineWork) -> None:
    state, path = server.state, boot.unit_file(boot.ACS_UNIT)
    is_enabled = boot.ACS_UNIT in state["boot"]["enabled_units"]
    # A virtual machine's ACS is its host's.
    if server.settings.disable_acs and not state["machine"]["guest"]:
        if _file(server, work, path, _ACS_UNIT_TEXT) or not is_enabled or state["acs_bridges"]:
            work.install([] if "setpci" in state["programs"] else [package("pciutils")])
            work.commands.append(["systemctl", "enable", "--no-reload", boot.ACS_UNIT])
            work.commands.append(["systemctl", "restart", boot.ACS_UNIT])
    elif _file(server, work, path, None) and is_enabled:
        work.files[f"/etc/systemd/system/multi-user.target.wants/{boot.ACS_UNIT}"] = None


def _holds(server: Server, work: MachineWork) -> None:
    """A driver from outside the kernel breaks when its parts, or the kernel beneath it, are upgraded alone."""
    state, manager = server.state, server.system["manager"]
    drivers = [driver for driver in (AMDGPU, MLX5, NVIDIA) if present_version(server, driver)]
    wanted = matching(state["packages"], [pattern for driver in drivers for pattern in driver.packages])
    if wanted and manager and server.settings.holds and server.uses_gpus:
        wanted += matching(state["packages"], KERNEL[manager])
    else:
        wanted = []
    if wanted and manager == "dnf":
        work.install(server.lacks([package("python3-dnf-plugin-versionlock")]))
    if ours_to_be(state["holds"], set(wanted)) != state["holds"]["ours"]:
        work.holds = sorted(set(wanted))
