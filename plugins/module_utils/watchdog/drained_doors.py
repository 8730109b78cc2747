"""Sending load balancers away from a drained node's doors and gateway, for as long as another host's are open."""

from __future__ import annotations

from collections.abc import Iterable, Mapping

from ..base import paths
from ..contracts.roster import StoredRoster, other_hosts
from ..door import closing
from ..engine.launcher import say
from ..roster.wire import News, Wire

INTERVAL_SECONDS = 1
_ROUND_SECONDS = 0.6


def changes_for(states: Mapping[str, closing.State], answers: Iterable[News]) -> dict[str, bool]:
    """By door, whether it is to step aside or to come back."""
    elsewhere = {name for news in answers for name in news["open"]}
    wanted = {name: name in elsewhere for name, state in states.items() if state != "closed"}
    return {name: is_aside for name, is_aside in wanted.items() if is_aside != (states[name] == "aside")}


class DrainedDoors:
    def __init__(self, wire: Wire) -> None:
        self._wire, self._open, self._was_drained = wire, list[str](), False

    def open_here(self) -> list[str]:
        """The mark is read anew, so that two nodes that are drained at once do not step aside for each other."""
        return [] if paths.MAINTENANCE.exists() else self._open

    def look(self, roster: StoredRoster) -> None:
        states = closing.read_states()
        self._open = [name for name, state in states.items() if state == "open"]
        is_drained, was_drained = paths.MAINTENANCE.exists(), self._was_drained
        self._was_drained = is_drained
        # On a node that is in service, a door is aside only because a run is about to reboot it.
        if not (states and (is_drained or was_drained)):
            return
        peers = other_hosts(roster)
        answers = self._wire.ask(roster["node"], peers, _ROUND_SECONDS) if is_drained else {}
        for name, is_aside in changes_for(states, answers.values()).items():
            say(f"{name}: /health {'fails, since this node is drained' if is_aside else 'is answered again'}")
            closing.set_aside(name, is_aside=is_aside)
