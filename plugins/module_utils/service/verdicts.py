"""One round of verifying a replica: its answers, why it has failed, or how far its start has come."""

from __future__ import annotations

from collections.abc import Sequence

from ..base import systemd
from ..base.changes import Result
from ..contracts.release import Probe
from ..engine import engine_log
from ..engine.client import Unproven, WrongAnswer
from ..supervision.liveness import first_answer_seconds
from ..supervision.state import STARTING, doing, is_stuck
from . import releases, verification

_POLL_SECONDS = 5


def verdict_on(
    replica: str,
    probe: Probe,
    *,
    through_door: bool,
    every_door: bool,
    timeout: int,
    elapsed: int,
    is_candidate: bool = False,
    log_patterns: Sequence[str] = (),
) -> Result:
    try:
        head = verification.await_start(replica, probe, _POLL_SECONDS, is_candidate=is_candidate)
        if head is None:
            seconds = first_answer_seconds(probe, timeout)
            answers = verification.verify(
                replica, probe, timeout=seconds, through_door=through_door, every_door=every_door
            )
            if absent := verification.unseen_in_log(replica, log_patterns):
                return {"failed": True, "msg": f"no line of its log matches {absent[0]}", "unseen_in_log": True}
            return {"answers": answers}
    except Unproven as failure:
        if is_candidate and (isinstance(failure, WrongAnswer) or " answered 4" in str(failure)):
            releases.log_rejection(replica, str(failure))
        return {"failed": True, "msg": str(failure), "wrong_answer": isinstance(failure, WrongAnswer)}
    stage = doing(head)
    if head["phase"] == STARTING:
        stage = engine_log.stage(text for __, text in systemd.journal(releases.engine_unit(replica), last=3000))
    if is_stuck(head, elapsed):
        return {"failed": True, "msg": f"{head['host']} is still {stage}"}
    if elapsed >= timeout:
        why = f"it was still {stage} after {timeout} s; the service's `start_timeout` allows more"
        return {"failed": True, "msg": why}
    return {"progress": stage}
