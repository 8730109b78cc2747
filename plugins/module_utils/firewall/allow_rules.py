"""Rackrail's allow rules in a firewall that the site runs, in the terms that ufw and firewalld share."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TypedDict


class RuleStore(TypedDict):
    """Where a firewall keeps rules: in the kernel or on disk, and for firewalld in one zone."""

    zone: str
    saved: bool
    filters: bool
    ours: list[str]


def wanted_in(place: RuleStore, rules: Sequence[str]) -> list[str]:
    """A place that filters nothing now gains no rule. It loses the stale ones, which would return when it does."""
    present = set(place["ours"])
    return [rule for rule in rules if place["filters"] or rule in present]


def lines(rules: Sequence[str]) -> str:
    return "".join(f"{rule}\n" for rule in rules)
