"""Rails through NetworkManager's keyfiles."""

from __future__ import annotations

import re
import uuid
from collections.abc import Mapping, Sequence
from ipaddress import IPv4Interface
from pathlib import Path

from ..base.changes import Changes
from ..base.system import attempt, output
from ..contracts.rail import Rail
from .links import table_of

_PATTERN = "rackrail-*.nmconnection"
# The rail's number keeps the rails' order. Above cloud-init's priority of 120, this profile wins at boot.
_KEYFILE = """\
# Written by Rackrail, for rail {number}. Change rackrail_rail_* in the inventory, not this file.
[connection]
id=rackrail-{interface}
uuid={uuid}
type={kind}
interface-name={interface}
autoconnect-priority=500

[{kind}]
mtu={mtu}
{mode}
[ipv4]
method=manual
address1={address}
never-default=true
{routing}
[ipv6]
method=disabled
"""
_ROUTING = """\
route1={address.network}
route1_options=table={table}
route2=0.0.0.0/0,{gateway}
route2_options=table={table}
routing-rule1=priority {table}0 from {address.ip} table {table}
"""
_ETHERNET = {"kind": "ethernet", "mode": ""}
_INFINIBAND = {"kind": "infiniband", "mode": "transport-mode=datagram\n"}


def _uuid(interface: str) -> str:
    return str(uuid.uuid5(uuid.NAMESPACE_OID, f"rackrail-{interface}"))


def _routing(rail: Rail, table: int) -> str:
    gateway = rail.get("gateway")
    return _ROUTING.format(address=IPv4Interface(rail["address"]), gateway=gateway, table=table) if gateway else ""


class NetworkManager:
    saved = (Path("/etc/NetworkManager/system-connections"), _PATTERN)
    # A profile here hides the one with its UUID in /etc, until the next boot.
    running = (Path("/run/NetworkManager/system-connections"), _PATTERN)
    hint = "`nmcli device` shows which profile a NIC has, and `journalctl -u NetworkManager` why."

    def files(self, rails: Sequence[Rail]) -> dict[str, str]:
        return {
            str(self.saved[0] / _PATTERN.replace("*", rail["interface"])): _KEYFILE.format(
                number=number,
                routing=_routing(rail, table_of(number)),
                uuid=_uuid(rail["interface"]),
                # udev and the kernel both give IP over InfiniBand names that begin so.
                **(_INFINIBAND if rail["interface"].startswith("ib") else _ETHERNET),
                **rail,
            )
            for number, rail in enumerate(rails)
        }

    def interfaces_in(self, files: Mapping[str, str]) -> list[str]:
        found = re.findall(r"for rail (\d+)\..*?^interface-name=(\S+)", "".join(files.values()), re.M | re.S)
        return [name for __, name in sorted(found, key=lambda pair: int(pair[0]))]

    def undo_commands(self, touched: Sequence[str]) -> list[list[str]]:
        """Each NIC goes back to the profile that it has now."""
        active = self._active()
        commands = [["nmcli", "connection", "reload"]]
        for name in touched:
            if name in active:
                commands.append(["nmcli", "--wait", "10", "connection", "up", "uuid", active[name], "ifname", name])
        return commands

    def activate(self, rails: Sequence[Rail], touched: Sequence[str]) -> None:
        folder = self.running[0]
        folder.mkdir(parents=True, exist_ok=True)
        for path, text in self.files(rails).items():
            # NetworkManager ignores a keyfile that others can read.
            (folder / Path(path).name).touch(mode=0o600)
            (folder / Path(path).name).write_text(text)
        output(["nmcli", "connection", "reload"])
        for name in touched:
            if any(rail["interface"] == name for rail in rails):
                output(["nmcli", "--wait", "20", "connection", "up", "uuid", _uuid(name), "ifname", name])
            else:
                attempt(["nmcli", "connection", "down", "uuid", _uuid(name)])

    def settle(self, changes: Changes, rails: Sequence[Rail]) -> None:
        for path in self.running[0].glob(_PATTERN):
            path.unlink()
        output(["nmcli", "connection", "reload"])

    def _active(self) -> dict[str, str]:
        listing = output(["nmcli", "--terse", "--fields", "DEVICE,UUID", "connection", "show", "--active"])
        return dict(re.findall(r"^(.+):([\w-]+)$", listing, re.MULTILINE))
