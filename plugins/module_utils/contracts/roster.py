"""The roster: what each host keeps about the others, so that one that was away learns what it has missed."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from typing import TypedDict

from ..base.names import service_of
from ..base.system import digest
from .release import Probe

# UDP. It is just above the doors' loopback ports.
PORT = 32007
GATEWAY = "the gateway"


class Expected(TypedDict):
    """What a host must have in order to serve. A service that is not listed may stay as it is.

    By service, the edition of its door and of each replica that may be on the host. `gateway` is the least generation.
    """

    doors: dict[str, str]
    replicas: dict[str, dict[str, str]]
    gateway: int


class Entry(TypedDict):
    """Of two entries for one host, that with the later `since` counts. A host that `has_left` may serve nothing.

    One that `is_unfit` was drained by its own watch.
    """

    since: int
    drained: bool
    is_unfit: bool
    has_left: bool
    expected: Expected | None


class Roster(TypedDict):
    """`peers` has each host's addresses.

    For each service of several replicas, `releases` has the last that a run set out to start on any of them.
    """

    peers: dict[str, list[str]]
    entries: dict[str, Entry]
    releases: dict[str, int]


class Watch(TypedDict):
    """`mode` is rackrail_hardware_watch, and `gpus` are the addresses of those that the node should have."""

    mode: str
    waived: list[str]
    gpus: list[str]


class StoredRoster(Roster):
    node: str
    watch: Watch


class Editions(TypedDict):
    """What a host has. A door has two editions: with its first key, and whatever that key is."""

    doors: dict[str, list[str]]
    replicas: dict[str, str]
    gateway: int | None


class Lag(TypedDict):
    """What is `behind` on a host, and so serves nobody. `heard` is the `since` of the last entry that it has taken."""

    heard: int
    behind: list[str]


class RosterState(Lag):
    """`token` is a digest. A host `is_unsure` from its boot until a peer or a run has told it where it stands."""

    stored: StoredRoster | None
    token: str | None
    editions: Editions
    is_unsure: bool
    is_alone: bool


def blank_entry() -> Entry:
    return {"since": 0, "drained": False, "is_unfit": False, "has_left": False, "expected": None}


def blank_state() -> RosterState:
    editions = Editions(doors={}, replicas={}, gateway=None)
    return RosterState(stored=None, token=None, editions=editions, heard=0, behind=[], is_unsure=False, is_alone=False)


def other_hosts(roster: StoredRoster) -> dict[str, list[str]]:
    return {host: addresses for host, addresses in roster["peers"].items() if host != roster["node"]}


def door_subject(service: str) -> str:
    return f"the door of {service}"


def door_edition(first_key: str | None, other_keys: str, *, keyed: bool, tls: bool) -> str:
    """From the keys' digests."""
    return digest([[first_key, other_keys] if keyed else None, tls])


def replica_edition(probe: Probe) -> str:
    return digest([probe["edition"], [address for __, address in probe["nodes"]]])


def subjects_of(editions: Editions) -> list[str]:
    doors = map(door_subject, editions["doors"])
    return [*doors, *editions["replicas"], *([] if editions["gateway"] is None else [GATEWAY])]


def behind(editions: Editions, entry: Entry) -> list[str]:
    if entry["has_left"]:
        return subjects_of(editions)
    if not (expected := entry["expected"]):
        return []
    doors = (name for name, has in editions["doors"].items() if _differs(expected["doors"], name, has))
    replicas = (
        name
        for name, has in editions["replicas"].items()
        if service_of(name) in expected["replicas"] and expected["replicas"][service_of(name)].get(name) != has
    )
    is_old = editions["gateway"] is not None and editions["gateway"] < expected["gateway"]
    return [*map(door_subject, doors), *replicas, *([GATEWAY] if is_old else [])]


def _differs(expected: Mapping[str, str], name: str, editions: Collection[str]) -> bool:
    return name in expected and expected[name] not in editions
