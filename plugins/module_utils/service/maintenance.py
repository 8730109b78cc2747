"""Taking a node out of service and putting it back. The supervisors do the work; this sets the mark and watches."""

from __future__ import annotations

import time
from collections.abc import Collection

from ..base import paths
from ..base.changes import Changes
from ..base.system import NodeError, record_text
from ..contracts.release import hosts_of
from ..engine.client import Unproven
from ..supervision.state import FAILED, RESTING, SERVING, WAITING, doing, is_stuck
from . import releases, verification


def take_out(changes: Changes) -> str | None:
    """Return what is still awaited."""
    if not paths.MAINTENANCE.exists():
        changes.write(paths.MAINTENANCE, record_text({"since": time.time()}), 0o644)
    for name in releases.replica_names():
        state = releases.read_service(name)
        supervisor = state["supervisor"]
        if state["engine"]["active"] and supervisor and supervisor["phase"] not in (WAITING, RESTING, FAILED):
            return f"{name} is {supervisor['phase']}"
    return None


def put_back(changes: Changes, elapsed: int) -> str | None:
    changes.remove(paths.MAINTENANCE)
    for name in releases.replica_names():
        state = releases.read_service(name)
        if not (state["engine"]["active"] and state["proven"]):
            continue
        try:
            head = verification.head_state(name, state["proven"]["probe"], is_candidate=False)
        except Unproven as failure:
            raise NodeError(f"The node is back, but {name} does not start: {failure}") from failure
        # It may wait for another node that is still out.
        if head["phase"] == SERVING or (head["maintenance"] and elapsed > 5):
            continue
        if is_stuck(head, elapsed):
            raise NodeError(f"The node is back, but {name} is {doing(head)}. It starts by itself once that is there.")
        return f"{name} is {doing(head)}"
    return None


def retry(changes: Changes, hosts: Collection[str]) -> None:
    """Restart the replicas that this node heads, that have one of these hosts, and that have been given up."""
    for name in releases.replica_names():
        state = releases.read_service(name)
        is_given_up = state["engine"]["active"] and state["supervisor"] and state["supervisor"]["phase"] == FAILED
        if is_given_up and state["proven"] and any(host in hosts for host in hosts_of(state["proven"]["probe"])):
            changes.run("systemctl", "restart", releases.engine_unit(name))
