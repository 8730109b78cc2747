"""An nftables table of our own that closes the engines' ports to all but cluster members.

It accepts by default, keeps no connection state and drops only opening packets, so it cannot end a connection.
"""

from __future__ import annotations

import inspect
import json
from collections.abc import Iterable
from ipaddress import IPv4Address
from typing import Any, TypedDict

from ..base import paths, systemd
from ..base.changes import Changes
from ..base.system import attempt, output, read_text
from . import reloader, site_firewalls

RULES_FILE = paths.CONFIG / "firewall.nft"
UNIT = "rackrail-firewall.service"
# Nodes have it under this name, in a unit that would else be replaced.
_RELOADER = paths.CONFIG / "firewall-keeper.py"
_UNIT_TEXT = systemd.unit_text(
    "Rackrail's members-only firewall rules",
    f"""\
ExecStartPre=/usr/sbin/nft --file {RULES_FILE}
ExecStart=/usr/bin/python3 -I {_RELOADER} {RULES_FILE}
ExecStopPost=-ip rule flush table {reloader.REPLY_TABLE}
ExecStopPost=-ip route flush table {reloader.REPLY_TABLE}
SyslogIdentifier=rackrail-firewall
Restart=always
RestartSec=1""",
    "After=nftables.service",
)
FILES = (RULES_FILE, _RELOADER, paths.UNITS / UNIT)
_RULES = {
    "loopback": 'iifname "lo" accept',
    "open": "tcp dport @open accept",
    "members": "ip saddr @members accept",
    "closed": "tcp dport @closed tcp flags & (syn | ack) == syn counter drop",
}


class Rules(TypedDict):
    members: list[str]
    closed: list[list[int]]
    open: list[int]


def rules_of(members: Iterable[str], closed: Iterable[Iterable[int]], open_ports: Iterable[int]) -> Rules:
    """The canonical form of a set of rules: sorted, with ranges that touch joined."""
    ranges: list[list[int]] = []
    for first, last in sorted(map(list, closed)):
        if ranges and first <= ranges[-1][1] + 1:
            ranges[-1][1] = max(ranges[-1][1], last)
        else:
            ranges.append([first, last])
    return {"members": sorted(set(members), key=IPv4Address), "closed": ranges, "open": sorted(set(open_ports))}


def rules_text(rules: Rules) -> str:
    def elements(values: Iterable[object]) -> str:
        listed = ", ".join(map(str, values))
        return f" elements = {{ {listed} }};" if listed else ""

    closed = (f"{first}-{last}" if first < last else first for first, last in rules["closed"])
    lines = [
        "# Written by Rackrail. The first two lines make loading this file replace the table in one step.",
        "table inet rackrail",
        "delete table inet rackrail",
        "table inet rackrail {",
        f"  set members {{ type ipv4_addr;{elements(rules['members'])} }}",
        f"  set closed {{ type inet_service; flags interval;{elements(closed)} }}",
        f"  set open {{ type inet_service;{elements(rules['open'])} }}",
        "  chain input {",
        "    type filter hook input priority -10; policy accept;",
        *(f'    {rule} comment "{name}"' for name, rule in _RULES.items()),
        "  }",
        "}",
    ]
    return "\n".join(lines) + "\n"


def files_for(rules: Rules) -> dict[str, str]:
    return dict(zip(map(str, FILES), (rules_text(rules), inspect.getsource(reloader), _UNIT_TEXT)))


def is_kept() -> bool:
    return systemd.is_active_and_enabled(UNIT)


def is_missing() -> bool:
    """Whether ports that should be closed are open now."""
    wanted, loaded = read_text(RULES_FILE), loaded_rules()
    return wanted is not None and not (loaded and rules_text(loaded) == wanted)


def loaded_rules() -> Rules | None:
    """What the kernel has now. A table whose rules were edited by hand counts as empty."""
    listed = attempt(["nft", "--json", "list", "table", "inet", "rackrail"])
    if listed.returncode != 0:
        return None
    items: list[dict[str, Any]] = json.loads(listed.stdout)["nftables"]
    sets = {item["set"]["name"]: item["set"].get("elem", []) for item in items if "set" in item}
    if [item["rule"].get("comment") for item in items if "rule" in item] != list(_RULES):
        return rules_of([], [], [])
    closed = (ports["range"] if isinstance(ports, dict) else [ports, ports] for ports in sets["closed"])
    return rules_of(sets["members"], closed, sets["open"])


def apply(changes: Changes, rules: Rules) -> None:
    if not changes.check_mode:
        output(["nft", "--check", "--file", "-"], stdin=rules_text(rules))
    changes.write(RULES_FILE, rules_text(rules), 0o644)
    is_new = changes.write(_RELOADER, inspect.getsource(reloader), 0o644, secret=True)
    if systemd.install(changes, UNIT, _UNIT_TEXT) or is_new:
        changes.run("systemctl", "restart", UNIT)
    systemd.enable(changes, UNIT)
    systemd.start(changes, UNIT)
    if loaded_rules() != rules:
        changes.run("nft", "--file", str(RULES_FILE))


def remove(changes: Changes) -> None:
    """Our table, and our allow rules in the site's firewall."""
    remove_table(changes)
    site_firewalls.withdraw(changes)


def remove_table(changes: Changes) -> None:
    systemd.shut_down(changes, UNIT)
    if loaded_rules() is not None:
        changes.run("nft", "delete", "table", "inet", "rackrail")
    for path in FILES:
        changes.remove(path)
