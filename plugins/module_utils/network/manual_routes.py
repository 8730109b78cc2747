"""Addresses, routes and rules that someone added with `ip`, and that no file would bring back."""

from __future__ import annotations

import contextlib
import json
import time
from collections.abc import Collection, Iterator

from ..base.system import attempt

_ROUNDS = 10


@contextlib.contextmanager
def kept(except_on: Collection[str]) -> Iterator[None]:
    """Put back what networkd takes from the other links meanwhile.

    Each daemon-reload has netplan write all of its files anew, and networkd's next reload then reconfigures every link.
    """
    before = _read(except_on)
    try:
        yield
    finally:
        # networkd works in the background, and a route may have to wait for a lease.
        for __ in range(_ROUNDS):
            time.sleep(1)
            now = set(_read(except_on))
            lost = [command for command in before if command not in now]
            if not lost:
                break
            for command in lost:
                attempt(["ip", *command])


def _read(except_on: Collection[str]) -> list[tuple[str, ...]]:
    """As the arguments of `ip` that add them, addresses first."""
    commands: list[tuple[str, ...]] = []
    for link in json.loads(_show("-json", "address", "show", "permanent", "scope", "global") or "[]"):
        for address in filter(None, link.get("addr_info", [])):
            ends = (address["local"], "peer", address["address"]) if "address" in address else (address["local"],)
            commands.append(("address", "add", *ends[:-1], f"{ends[-1]}/{address['prefixlen']}", "dev", link["ifname"]))
    for family in ("-4", "-6"):
        for line in _show(family, "-oneline", "route", "show", "table", "all", "proto", "boot").splitlines():
            commands.append(
                (family, "route", "add", *(word for word in line.split() if word not in ("\\", "linkdown")))
            )
        for line in _show(family, "-details", "rule", "show").splitlines():
            # networkd's rules, the kernel's and the firewall's each have a protocol.
            if " proto unspec" in line:
                commands.append((family, "rule", "add", "priority", *line.replace(":", "", 1).split()))
    return [words for words in commands if not any(("dev", name) in zip(words, words[1:]) for name in except_on)]


def _show(*words: str) -> str:
    return attempt(["ip", *words]).stdout
