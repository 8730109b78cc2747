"""Rails through netplan and networkd."""

from __future__ import annotations

import json
import re
import tempfile
from collections.abc import Mapping, Sequence
from ipaddress import IPv4Interface
from pathlib import Path

from ..base import systemd
from ..base.changes import Changes
from ..base.system import output, read_text
from ..contracts.rail import Rail
from . import manual_routes
from .links import table_of

_FILE = Path("/etc/netplan/90-rackrail.yaml")
# netplan merges definitions that share an id, and then cloud-init's addresses would stay on the link.
# Of those that do not, networkd takes the first by name.
_ID_PREFIX = "00-rackrail-"
_MASKS = Path("/etc/systemd/network")


def _routing(rail: Rail, table: int) -> list[str]:
    """What is sent from the rail's address leaves by the rail. The main table gets no gateway."""
    if not rail.get("gateway"):
        return []
    address = IPv4Interface(rail["address"])
    routes = [
        {"to": str(address.network), "scope": "link", "table": table},
        {"to": "0.0.0.0/0", "via": rail["gateway"], "table": table},
    ]
    rules = [{"from": str(address.ip), "table": table, "priority": 10 * table}]
    return [f"      routes: {json.dumps(routes)}", f"      routing-policy: {json.dumps(rules)}"]


class Netplan:
    saved = (_FILE.parent, _FILE.name)
    running = (Path("/run/systemd/network"), f"10-netplan-{_ID_PREFIX}*.network")
    hint = "`networkctl status NIC` shows which file configures a NIC, and the largest MTU that it allows."

    def files(self, rails: Sequence[Rail]) -> dict[str, str]:
        lines = ["# Written by Rackrail. Change rackrail_rail_* in the inventory, not this file."]
        lines += ["network:", "  version: 2", "  ethernets:"]
        for number, rail in enumerate(rails):
            lines += [
                f"    {json.dumps(_ID_PREFIX + rail['interface'])}:",
                f"      match: {{name: {json.dumps(rail['interface'])}}}",
                f"      addresses: [{json.dumps(rail['address'])}]",
                f"      mtu: {rail['mtu']}",
                *("      renderer: networkd", "      link-local: []", "      accept-ra: false"),
                *("      ignore-carrier: true", "      optional: true"),
                *_routing(rail, table_of(number)),
            ]
        return {str(_FILE): "\n".join(lines) + "\n"} if rails else {}

    def interfaces_in(self, files: Mapping[str, str]) -> list[str]:
        return re.findall(r'match: \{name: "([^"]+)"\}', files.get(str(_FILE), ""))

    def undo_commands(self, touched: Sequence[str]) -> list[list[str]]:
        return [["networkctl", "reload"], ["sleep", "2"]]

    def activate(self, rails: Sequence[Rail], touched: Sequence[str]) -> None:
        folder, pattern = self.running
        generated = self._generate(rails)
        folder.mkdir(parents=True, exist_ok=True)
        for path in folder.glob(pattern):
            if path.name not in generated:
                path.unlink()
        for name, text in generated.items():
            if read_text(folder / name) != text:
                (folder / name).write_text(text)
                (folder / name).chmod(0o644)
        if not systemd.state("systemd-networkd.service")["active"]:
            output(["systemctl", "start", "systemd-networkd.service"])
        with manual_routes.kept(except_on=touched):
            output(["networkctl", "reload"])
            if touched:
                output(["networkctl", "reconfigure", *touched])

    def settle(self, changes: Changes, rails: Sequence[Rail]) -> None:
        # For the MTU netplan also makes a .link file, which would keep udev from the one that names the NIC.
        # An empty file of the same name masks it; networkd sets the MTU by itself.
        masks = {_MASKS / f"10-netplan-{_ID_PREFIX}{rail['interface']}.link" for rail in rails}
        for path in masks:
            changes.write(path, "", 0o644)
        for path in set(_MASKS.glob(f"10-netplan-{_ID_PREFIX}*.link")) - masks:
            changes.remove(path)

    def _generate(self, rails: Sequence[Rail]) -> dict[str, str]:
        """Let netplan check and translate our file alone.

        Run on the real root it rewrites every link's file, and networkd then reconfigures them all.
        """
        if not rails:
            return {}
        folder, pattern = self.running
        with tempfile.TemporaryDirectory() as root:
            staged = Path(root, *_FILE.parts[1:])
            staged.parent.mkdir(parents=True)
            staged.touch(mode=0o600)
            staged.write_text(self.files(rails)[str(_FILE)])
            # Newer netplan reloads systemd even for another root, unless systemctl is told that there is none.
            output(["env", "SYSTEMD_OFFLINE=1", "netplan", "generate", "--root-dir", root])
            return {path.name: path.read_text() for path in Path(root, *folder.parts[1:]).glob(pattern)}
