"""The names of services, their pools and their replicas: llm, llm.r2, llm.prefill, llm.prefill.r2."""

from __future__ import annotations

import re
from collections.abc import Iterable

from .system import NodeError

POOLS = ("prefill", "decode")
SERVICE_NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9_.-]{0,62}(\.prefill|\.decode)?(\.r\d{1,4})?")


def replica_name(pool: str, number: int) -> str:
    return pool if number == 1 else f"{pool}.r{number}"


def pool_of(replica: str) -> str:
    """The replicas of a pool are alike. A service without prefill and decode is one pool, of its own name."""
    return re.sub(r"\.r\d+$", "", replica)


def service_of(replica: str) -> str:
    return re.sub(r"\.(prefill|decode)$", "", pool_of(replica))


def role_of(replica: str) -> str | None:
    return pool_of(replica).removeprefix(service_of(replica))[1:] or None


def replica_number(replica: str) -> int:
    return int(replica.removeprefix(pool_of(replica))[2:] or 1)


def filled_up(pool: str, replicas: Iterable[str], count: int) -> list[str]:
    """`count` replica names, sorted by number: the given ones first, then new ones with the lowest free numbers."""
    names = dict.fromkeys([*replicas, *(replica_name(pool, number + 1) for number in range(count))])
    return sorted(list(names)[:count], key=replica_number)


def checked_name(name: str) -> str:
    """The name becomes part of paths that are deleted as root."""
    if not SERVICE_NAME.fullmatch(name):
        raise NodeError(f"{name!r} is not a service name. Use letters, digits, '.', '_' and '-'.")
    return name
