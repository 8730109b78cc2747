"""Finishing an update whose run has ended: the new release is proved, or the previous one is put back.

The head of the new release decides. The replica's other nodes do as its supervisor does.
"""

from __future__ import annotations

import time

from ..base import paths, run_lock
from ..base.changes import Changes
from ..contracts.release import Candidate, Update, head_of, is_head
from ..engine.client import Unproven
from ..engine.launcher import say
from ..service import proofs, releases, verification
from ..supervision import wire
from ..supervision.liveness import first_answer_seconds
from ..supervision.release import token_in
from ..supervision.state import SERVING, is_stuck

# For the other nodes' watchdogs to notice that the run has ended, and to start or stop their supervisors.
JOIN_SECONDS = 20.0


def finish(changes: Changes, replica: str, update: Update) -> None:
    candidate, fault = update["trial"], "it had not been started"
    if candidate:
        spec = releases.read_spec(replica, candidate["release"])
        fault = (
            _prove(changes, replica, candidate)
            if spec and is_head(spec)
            else _follow_head(changes, replica, update, candidate)
        )
    if not _is_ours(replica, update):
        return
    if candidate and not fault:
        say(f"{replica}: release {candidate['release']} has answered correctly")
        if releases.read_spec(replica, candidate["release"]):
            releases.accept(changes, replica, candidate["release"], candidate["probe"])
    else:
        say(f"{replica}: the update is rolled back: {fault}")
        _put_back(changes, replica, update["fallback"])
    releases.end_update(changes, replica)


def _is_ours(replica: str, update: Update) -> bool:
    """False once a new run has the node or has changed the update. That run takes over from what it finds."""
    return not run_lock.is_held() and releases.read_update(replica) == update


def _runs(replica: str, number: int) -> bool:
    state = releases.read_service(replica)
    return state["release"] == number and state["engine"]["active"]


def _prove(changes: Changes, replica: str, candidate: Candidate) -> str:
    """Return what is wrong with it, if anything."""
    if not _runs(replica, candidate["release"]):
        return "it had not been started"
    probe, began = candidate["probe"], time.monotonic()
    while True:
        elapsed = time.monotonic() - began
        try:
            if not (head := verification.await_start(replica, probe, 5, is_candidate=True)):
                break
        except Unproven as failure:
            if elapsed > JOIN_SECONDS:
                return str(failure)
            time.sleep(1)
        else:
            if is_stuck(head, elapsed) or elapsed > probe["start_timeout"]:
                return f"it is still {head['phase']} {head['detail']}"
    try:
        seconds = first_answer_seconds(probe, probe["start_timeout"])
        verification.verify(replica, probe, through_door=False, timeout=seconds)
        if absent := verification.unseen_in_log(replica, candidate["log_patterns"]):
            return f"no line of its log matches {absent[0]}"
        proof = proofs.prove_in_depth(changes, replica, candidate["release"], probe)
    except Unproven as failure:
        return str(failure)
    return proof["fault"]["what"] if proof and proof["fault"] else ""


def _follow_head(changes: Changes, replica: str, update: Update, candidate: Candidate) -> str:
    (head, address), port = head_of(candidate["probe"]), candidate["probe"]["watch_port"]
    heard = time.monotonic()
    while _is_ours(replica, update):
        reply = wire.ask(address, port, token_in(paths.SERVICES / replica), 5)
        if isinstance(reply, wire.Silence):
            # A head that is out of reach may yet come back with either release.
            if reply.is_certain and time.monotonic() - heard > JOIN_SECONDS:
                return f"{head} does not run it"
        elif reply["release"] != candidate["release"]:
            return f"{head} runs release {reply['release']}"
        elif reply["phase"] == SERVING:
            break
        else:
            heard = time.monotonic()
            _run(changes, replica, candidate["release"])
        time.sleep(1)
    return ""


def _run(changes: Changes, replica: str, number: int) -> bool:
    """Have this node run that release, or nothing if it is not one of its nodes. Return which."""
    if _runs(replica, number):
        return True
    releases.halt(changes, replica)
    if not releases.read_spec(replica, number):
        return False
    releases.start(changes, replica, number)
    return True


def _put_back(changes: Changes, replica: str, number: int | None) -> None:
    """Its supervisor proves it before it gets requests, as after any restart."""
    state = releases.read_service(replica)
    accepted = {entry["release"]: entry["probe"] for entry in releases.settled(state["proven"])}
    if number and number in accepted and _run(changes, replica, number):
        releases.accept(changes, replica, number, accepted[number])
    elif state["release"] not in accepted:
        releases.halt(changes, replica)
