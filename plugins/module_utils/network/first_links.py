"""What each NIC had before it became a rail. A network manager that lets go of one leaves its MTU and state."""

from __future__ import annotations

from collections.abc import Mapping

from ..base import paths
from ..base.changes import Changes
from ..base.system import read_record, record_text, replacing
from .links import Link, read_links

_RECORD = paths.STATE / "links.json"


def _read() -> dict[str, Link]:
    return dict((read_record(_RECORD) or {}).get("links", {}))


def remember(links: Mapping[str, Link]) -> None:
    if links.keys() - _read().keys():
        paths.STATE.mkdir(parents=True, exist_ok=True)
        text = record_text({"links": {**links, **_read()}})
        with replacing(_RECORD) as draft:
            draft.write_text(text)


def restore(changes: Changes, released: Mapping[str, Link]) -> None:
    """`released` has the links as they were as rails. Of one that release 0.1.0 took, only the address is undone."""
    first, links = _read(), read_links()
    for name in released.keys() & links.keys():
        had, now = first.get(name), links[name]
        for address in {*now["addresses"]} & {*released[name]["addresses"]} - {*(had["addresses"] if had else ())}:
            changes.run("ip", "address", "delete", address, "dev", name)
        if not had:
            continue
        if had["has_ipv6"] and not now["has_ipv6"]:
            changes.run("ip", "link", "set", "dev", name, "down", "addrgenmode", "eui64")
        changes.run("ip", "link", "set", "dev", name, "mtu", str(had["mtu"]), "up" if had["up"] else "down")
        for address in had["addresses"]:
            changes.run("ip", "address", "replace", address, "dev", name)
