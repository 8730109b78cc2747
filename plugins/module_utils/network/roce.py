"""What RoCE needs of a host besides addresses: ARP that stays on its rail, and on request a lossless class."""

from __future__ import annotations

import re
from collections.abc import Sequence
from pathlib import Path
from typing import TypedDict

from ..base import paths, systemd
from ..base.changes import Changes
from ..base.system import NodeError, attempt, read_line, read_text

_CONF = Path("/proc/sys/net/ipv4/conf")
_SYSCTL_FILE = Path("/etc/sysctl.d/90-rackrail-rails.conf")
# The kernel takes the larger of a NIC's value and that of `all`, so the management NIC need not be touched.
_SYSCTLS = {"arp_ignore": "1", "arp_announce": "2", "rp_filter": "2"}
_UNIT = "rackrail-qos.service"
_RDMA_CM = "/sys/kernel/config/rdma_cm"
_UNIT_TEXT = """\
[Unit]
Description=Rackrail's lossless class on the rails, which a NIC forgets at each boot
After=network-online.target openibd.service sys-kernel-config.mount
Wants=network-online.target sys-kernel-config.mount

[Service]
Type=oneshot
RemainAfterExit=yes
Restart=on-failure
RestartSec=10
ExecStart=-modprobe rdma_cm
{commands}
[Install]
WantedBy=multi-user.target
"""


class Qos(TypedDict):
    """`devices` has the RDMA device of each NIC. Congestion notices (CNP) go in a class of their own."""

    devices: dict[str, str]
    dscp: int
    priority: int
    cnp_dscp: int
    cnp_priority: int


class RoceState(TypedDict):
    """The live values are those of the NICs that our files name. None is a value that cannot be read."""

    sysctl_file: str | None
    sysctls: dict[str, str | None]
    unit: str | None
    unit_runs: bool
    lossless: dict[str, list[int] | None]
    tos: dict[str, str | None]


def traffic_class(dscp: int) -> int:
    return dscp * 4


def sysctls(interfaces: Sequence[str]) -> dict[str, str]:
    return {f"{interface}/{name}": value for interface in interfaces for name, value in _SYSCTLS.items()}


def sysctl_text(interfaces: Sequence[str]) -> str | None:
    # With slashes, a NIC's name may have a dot.
    lines = [f"net/ipv4/conf/{key} = {value}\n" for key, value in sysctls(interfaces).items()]
    return (
        "".join(["# Written by Rackrail. A rail answers ARP for its own address alone.\n", *lines]) if lines else None
    )


def _unit_text(qos: Qos | None) -> str | None:
    if not qos:
        return None
    commands = []
    for interface, device in qos["devices"].items():
        commands += [
            # A ConnectX trusts DSCP from its first such entry on.
            f"dcb app replace dev {interface} dscp-prio "
            f"{qos['dscp']}:{qos['priority']} {qos['cnp_dscp']}:{qos['cnp_priority']}",
            f"dcb pfc set dev {interface} prio-pfc all:off {qos['priority']}:on",
            f"mkdir -p {_RDMA_CM}/{device}",
            f"sh -c 'echo {traffic_class(qos['dscp'])} >{_RDMA_CM}/{device}/ports/1/default_roce_tos'",
        ]
    return _UNIT_TEXT.format(commands="".join(f"ExecStart={command}\n" for command in commands))


def _lossless_priorities(interface: str) -> list[int] | None:
    shown = attempt(["dcb", "pfc", "show", "dev", interface, "prio-pfc"], 10)
    return [int(number) for number in re.findall(r"(\d):on", shown.stdout)] if shown.returncode == 0 else None


def read_state() -> RoceState:
    sysctl_file, unit = read_text(_SYSCTL_FILE), read_text(paths.UNITS / _UNIT)
    return {
        "sysctl_file": sysctl_file,
        "sysctls": {key: read_line(_CONF / key) for key in re.findall(r"/conf/(\S+)", sysctl_file or "")},
        "unit": unit,
        "unit_runs": bool(unit) and systemd.is_active_and_enabled(_UNIT),
        "lossless": {name: _lossless_priorities(name) for name in re.findall(r"pfc set dev (\S+)", unit or "")},
        "tos": {path: read_line(Path(path)) for path in re.findall(r">(\S+_tos)", unit or "")},
    }


def _qos_holds(state: RoceState, qos: Qos | None) -> bool:
    if not qos or state["unit"] != _unit_text(qos):
        return state["unit"] == _unit_text(qos)
    lossless = all(found == [qos["priority"]] for found in state["lossless"].values())
    return state["unit_runs"] and lossless and set(state["tos"].values()) <= {str(traffic_class(qos["dscp"]))}


def differs(state: RoceState, interfaces: Sequence[str], qos: Qos | None) -> bool:
    sysctls_hold = state["sysctl_file"] == sysctl_text(interfaces) and state["sysctls"] == sysctls(interfaces)
    return not (sysctls_hold and _qos_holds(state, qos))


def configure(changes: Changes, interfaces: Sequence[str], qos: Qos | None) -> None:
    devices = qos["devices"] if qos else {}
    for name in [*interfaces, *devices, *devices.values()]:
        if not re.fullmatch(r"\w[\w.-]*", name, re.ASCII):
            raise NodeError(f"{name!r} is not the name of a NIC or an RDMA device.")
    if (missing := [name for name in interfaces if not (_CONF / name).is_dir()]) and not changes.check_mode:
        raise NodeError(f"There is no NIC named {', '.join(missing)}. `ip link` lists this node's.")
    state = read_state()
    _set_sysctls(changes, interfaces, state)
    if not _qos_holds(state, qos):
        _set_qos(changes, _unit_text(qos))


def _set_sysctls(changes: Changes, interfaces: Sequence[str], state: RoceState) -> None:
    if text := sysctl_text(interfaces):
        changes.write(_SYSCTL_FILE, text, 0o644)
    else:
        changes.remove(_SYSCTL_FILE)
    released = {key: read_line(_CONF / "default" / Path(key).name) for key in state["sysctls"]}
    for key, value in {**released, **sysctls(interfaces)}.items():
        before = read_line(_CONF / key)
        if value and before not in (None, value):
            changes.note(str(_CONF / key), f"{before}\n", f"{value}\n")
            if not changes.check_mode:
                (_CONF / key).write_text(value)


def _set_qos(changes: Changes, text: str | None) -> None:
    if text is None:
        systemd.shut_down(changes, _UNIT)
        changes.remove(paths.UNITS / _UNIT)
        return
    systemd.install(changes, _UNIT, text)
    systemd.enable(changes, _UNIT)
    try:
        changes.run("systemctl", "restart", _UNIT)
    except NodeError:
        said = " ".join(line for __, line in systemd.journal(_UNIT, 5))
        systemd.shut_down(changes, _UNIT)
        raise NodeError(
            f"The NICs did not take the lossless class: {said}. If their vendor's tool has set it already, "
            "use rackrail_roce_qos: {configure: false}."
        ) from None
