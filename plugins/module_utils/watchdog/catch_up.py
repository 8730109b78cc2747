"""Asking the peers whether this host has missed a change: at boot before it serves anyone, and then now and again."""

from __future__ import annotations

import random
import time
from collections.abc import Collection, Mapping

from ..base import fence
from ..contracts.roster import StoredRoster, other_hosts
from ..engine.launcher import say
from ..roster import standing
from ..roster.wire import News, Wire

# For the links to come up, on a host that was the last one running.
_LAST_ONE_SECONDS = 20
# For the rest to boot, when those that answer have only just booted too.
_TOGETHER_SECONDS = 120
_ROUND_SECONDS, _SAMPLE, _PAUSE_SECONDS = 0.6, 3, 2


def may_serve(peers: Collection[str], answers: Mapping[str, News], waited: float, *, was_alone: bool) -> bool:
    """After a boot. If nobody answers, any of them may have been given new keys meanwhile, unless all were down."""
    if answers.keys() >= set(peers) or any(news["knows"] for news in answers.values()):
        return True
    if was_alone:
        return waited >= _LAST_ONE_SECONDS
    return bool(answers) and waited >= _TOGETHER_SECONDS


class CatchUp:
    def __init__(self, wire: Wire) -> None:
        self._wire, self._began = wire, time.monotonic()

    def ask_once(self, roster: StoredRoster) -> None:
        peers = other_hosts(roster)
        is_unsure, was_alone = fence.UNSURE.exists(), standing.ALONE.exists()
        sample = dict(random.sample(sorted(peers.items()), min(_SAMPLE, len(peers))))
        answers = {} if is_unsure or was_alone else self._wire.ask(roster["node"], sample, _ROUND_SECONDS)
        answers = answers or self._wire.ask(roster["node"], peers, _ROUND_SECONDS)
        entries = [news["entry"] for news in answers.values() if news["entry"]]
        if entries:
            standing.take(max(entries, key=lambda entry: entry["since"]))
        if answers and not is_unsure:
            standing.ALONE.unlink(missing_ok=True)
        elif not (answers or is_unsure or was_alone):
            standing.ALONE.touch()
        if is_unsure and may_serve(peers, answers, time.monotonic() - self._began, was_alone=was_alone):
            say(f"{len(answers)} of {len(peers)} peers have answered, so whatever is up to date on this node may serve")
            fence.UNSURE.unlink(missing_ok=True)
        standing.enforce()
        # With no pause while it is cut off, so that it closes as soon as it is back.
        if not peers or (answers and not is_unsure):
            time.sleep(_PAUSE_SECONDS)
