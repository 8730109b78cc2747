"""A backend NIC's address, as the plan gives it and a release records it."""

from __future__ import annotations

from typing import TypedDict


class _Routed(TypedDict, total=False):
    gateway: str | None


class Rail(_Routed):
    interface: str
    address: str
    mtu: int


# Addresses with their prefix lengths, by NIC, that it has beside its rail's.
Spares = dict[str, list[str]]
