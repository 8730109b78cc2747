"""Changes to a host's roster by the commands that make no plan. Every host of the run makes the same one."""

from __future__ import annotations

import threading
from collections.abc import Callable, Collection

from ..base import fence
from ..base.changes import Changes
from ..base.names import service_of
from ..base.system import read_line
from ..contracts.release import hosts_of
from ..contracts.roster import Entry, Expected, blank_entry
from ..service import releases
from . import standing
from .wire import Wire

_ANSWER_SECONDS = 3


def of_maintenance(changes: Changes, hosts: Collection[str], since: int, *, is_drained: bool) -> None:
    _amend(changes, hosts, since, lambda entry: {**entry, "drained": is_drained, "is_unfit": False})


def of_services(
    changes: Changes, hosts: Collection[str], since: int, services: Collection[str], *, with_doors: bool
) -> None:
    """Nothing has an empty edition, so all that they have is behind. So is a replica here that needs them."""

    def amended(entry: Entry) -> Entry:
        had = entry["expected"] or Expected(doors={}, replicas={}, gateway=0)
        doors = had["doors"] | dict.fromkeys(services if with_doors else (), "")
        return {
            **entry,
            "expected": {**had, "doors": doors, "replicas": had["replicas"] | {name: {} for name in services}},
        }

    proven = {name: releases.read_proven(name) for name in releases.replica_names() if service_of(name) in services}
    waiting = [name for name, one in proven.items() if one and not set(hosts).isdisjoint(hosts_of(one["probe"]))]
    _amend(changes, hosts, since, amended, waiting)


def _amend(
    changes: Changes,
    hosts: Collection[str],
    since: int,
    amended: Callable[[Entry], Entry],
    behind: Collection[str] = (),
) -> None:
    if not (roster := standing.read_roster()):
        return
    for host in hosts:
        had = roster["entries"].get(host, blank_entry())
        if amended(had) != had:
            roster["entries"][host] = {**amended(had), "since": max(since, had["since"] + 1)}
    standing.store(changes, roster, None)
    if not changes.check_mode:
        with fence.guarded():
            heard, before = fence.read()
            own = roster["entries"].get(roster["node"])
            # An entry that also expects something is still to be taken.
            is_told = own and roster["node"] in hosts and not own["expected"]
            fence.write(own["since"] if own and is_told else heard, list(dict.fromkeys([*before, *behind])))


def answering(hosts: Collection[str]) -> list[str]:
    if not (roster := standing.read_roster()):
        return []
    wire = Wire(lambda: read_line(standing.TOKEN) or "", port=0)
    threading.Thread(target=wire.listen, args=(lambda __: None,), daemon=True).start()
    peers = {host: addresses for host, addresses in roster["peers"].items() if host in hosts}
    return sorted(wire.ask(roster["node"], peers, _ANSWER_SECONDS))
