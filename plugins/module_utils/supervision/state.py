"""What a supervisor says of itself: to its peers, and in a file that outlives it."""

from __future__ import annotations

import contextlib
import time
from typing import Any, TypedDict, cast

from ..base.system import NodeError, read_stored, record_text, replacing
from ..engine.launcher import say
from .release import RECORD, Release

WAITING, STARTING, SERVING, DRAINING = "waiting", "starting", "serving", "draining"
STOPPING, RESTING, FAILED = "stopping", "resting", "failed"
RUNNING = (STARTING, SERVING, DRAINING)
# The detail of a head that serves.
STALLED = "but making no tokens"
_PATIENCE_SECONDS = 120


class Failure(TypedDict):
    """`is_cause` is false for an error that may only follow from another node's."""

    host: str
    text: str
    time: float
    is_cause: bool


class _Told(TypedDict, total=False):
    """Only in a reply to a peer: what the supervisor would tell a front door."""

    readiness: int


class _Planned(TypedDict, total=False):
    """How many of the starts came after a drain, and whether the next will. An older supervisor has neither."""

    planned_starts: int
    was_drained: bool


class State(_Told, _Planned):
    """A worker offers a `ticket` for one start, and runs for as long as the head lists it in `tickets`."""

    host: str
    release: int
    phase: str
    detail: str
    since: float
    ticket: str | None
    tickets: list[str]
    starts: int
    failed_starts: int
    last_failure: Failure | None
    failed_ticket: str | None
    maintenance: list[str]


def failure(host: str, text: str, *, is_cause: bool = True) -> Failure:
    return {"host": host, "text": text, "time": time.time(), "is_cause": is_cause}


def restarts(state: State) -> int:
    return max(state["starts"] - 1 - state.get("planned_starts", 0), 0)


def doing(state: State) -> str:
    return f"{state['phase']} {state['detail']}".rstrip()


def is_stuck(head: State, watched_for: float) -> bool:
    """Whether to tell the operator that a peer, a rail or a GPU is not coming. The supervisor would wait for ever."""
    return head["phase"] == WAITING and min(watched_for, time.time() - head["since"]) > _PATIENCE_SECONDS


class Board:
    """`state` is replaced whole, so other threads can read it with no lock."""

    def __init__(self, release: Release) -> None:
        self._file = release.replica_folder / RECORD
        self.state: State = {
            "host": release.host,
            "release": release.number,
            "phase": WAITING,
            "detail": "",
            "since": time.time(),
            "ticket": None,
            "tickets": [],
            "starts": 0,
            "failed_starts": 0,
            "last_failure": None,
            "failed_ticket": None,
            "maintenance": [],
        }
        with contextlib.suppress(NodeError):
            if (before := read_stored(self._file, State)) and before["release"] == release.number:
                cut_off = failure(release.host, "it lost power, or its supervisor was killed")
                self.state["last_failure"] = cut_off if before.get("phase") in RUNNING else before.get("last_failure")
                self.state["starts"] = before.get("starts", 0)
                self.state["planned_starts"] = before.get("planned_starts", 0)
                self.state["was_drained"] = before.get("was_drained", False)
                self.state["maintenance"] = before.get("maintenance", [])
        self._save()

    def post(self, **news: Any) -> None:
        before, now = self.state, cast("State", {**self.state, **news})
        if now == before:
            return
        if now["phase"] != before["phase"]:
            now["since"], now["detail"] = time.time(), news.get("detail", "")
            if now["phase"] in RUNNING:
                now["was_drained"] = now["phase"] == DRAINING
        if now["starts"] > before["starts"] and before.get("was_drained"):
            now["planned_starts"] = before.get("planned_starts", 0) + 1
        self.state = now
        if (now["phase"], now["detail"]) != (before["phase"], before["detail"]):
            say(doing(now))
        self._save()

    def _save(self) -> None:
        # A full disk is no reason to stop serving.
        with contextlib.suppress(OSError), replacing(self._file, durably=True) as draft:
            draft.write_text(record_text(self.state))
