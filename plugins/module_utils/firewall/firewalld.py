"""Allow rules in firewalld: rich rules in the zones in use, in both the running and the permanent configuration.

A zone, policy or ipset of our own would exist only after a reload, which drops other people's runtime rules.
"""

from __future__ import annotations

import re
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from ..base import systemd
from ..base.changes import Changes
from ..base.system import is_installed, output, read_text
from ..contracts import roster
from .allow_rules import RuleStore, lines

UNIT = "firewalld.service"
ZONES = Path("/etc/firewalld/zones")
# Rich rules have no comment, so this priority marks ours. Being positive, it lets the site's own refusals go first.
_MARK = 'priority="27245"'
_OURS = re.compile(
    rf'rule {_MARK} (family="ipv4" source address="[\d./]+"|port port="\d+" protocol="(tcp|udp)") accept'
)
# The daemon applies one command's rules one by one, and the command must end within its time limit.
_RULES_PER_COMMAND = 200


class Zone(NamedTuple):
    settings: dict[str, str]
    ours: list[str]


def rules_for(networks: Sequence[str], ports: Sequence[int]) -> list[str]:
    """Written as firewalld prints them."""
    sources = (f'family="ipv4" source address="{network}"' for network in networks)
    doors = (f'port port="{port}" protocol="tcp"' for port in ports)
    watchdogs = [f'port port="{roster.PORT}" protocol="udp"'] if networks or ports else []
    return [f"rule {_MARK} {match} accept" for match in (*sources, *doors, *watchdogs)]


def read() -> list[RuleStore]:
    if not is_installed("firewall-cmd"):
        return []
    if systemd.state(UNIT)["active"]:
        running = output(["firewall-cmd", "--list-all-zones"])
        saved = output(["firewall-cmd", "--permanent", "--list-all-zones"])
        return places_of(running, saved, output(["firewall-cmd", "--get-default-zone"]).strip())
    if any(_MARK in (read_text(path) or "") for path in ZONES.glob("*.xml")):
        return places_of("", output(["firewall-offline-cmd", "--list-all-zones"]), "")
    return []


def places_of(running: str, saved: str, default_zone: str) -> list[RuleStore]:
    """From two outputs of --list-all-zones, the first of them empty if the daemon is stopped."""
    layers = {False: _zones(running), True: _zones(saved)}
    # NetworkManager binds interfaces in the running configuration only, and a reload may bind others.
    in_use = {name for zones in layers.values() for name, zone in zones.items() if _filters(name, zone, default_zone)}
    return [
        {"zone": name, "saved": is_saved, "filters": bool(running) and name in in_use, "ours": zone.ours}
        for is_saved, zones in layers.items()
        for name, zone in zones.items()
        if zone.ours or (running and name in in_use)
    ]


def change(changes: Changes, place: RuleStore, rules: Sequence[str]) -> None:
    layer = "permanent" if place["saved"] else "running"
    changes.note(f"firewalld, zone {place['zone']}, {layer}", lines(sorted(place["ours"])), lines(sorted(rules)))
    for argv in commands(place, rules, is_running=systemd.state(UNIT)["active"]):
        changes.run(*argv)


def commands(place: RuleStore, rules: Sequence[str], *, is_running: bool) -> list[list[str]]:
    program = ["firewall-cmd", *(["--permanent"] if place["saved"] else [])] if is_running else ["firewall-offline-cmd"]
    wanted, present = set(rules), set(place["ours"])
    # Adding comes first, so that a member whose block of addresses is split or joined is never shut out.
    steps = {"add": sorted(wanted - present), "remove": sorted(present - wanted)}
    size = _RULES_PER_COMMAND
    return [
        [*program, f"--zone={place['zone']}", *(f"--{verb}-rich-rule={rule}" for rule in listed[first : first + size])]
        for verb, listed in steps.items()
        for first in range(0, len(listed), size)
    ]


def _zones(listed: str) -> dict[str, Zone]:
    zones: dict[str, Zone] = {}
    zone = Zone({}, [])
    for line in filter(str.strip, listed.splitlines()):
        if not line[0].isspace():
            zone = zones[line.split()[0]] = Zone({}, [])
        elif _OURS.fullmatch(line.strip()):
            zone.ours.append(line.strip())
        else:
            key, __, value = line.partition(":")
            zone.settings[key.strip()] = value.strip()
    return zones


def _filters(name: str, zone: Zone, default_zone: str) -> bool:
    # Sources that are bound to drop or block are the site's list of whom to keep out.
    has_sources = bool(zone.settings.get("sources")) and name not in ("drop", "block")
    gets_packets = name == default_zone or bool(zone.settings.get("interfaces")) or has_sources
    return gets_packets and zone.settings.get("target") != "ACCEPT"
