"""Taking a node out of service and putting it back. The supervisors do the work; this sets the mark and watches."""

from __future__ import annotations

import time
from collections.abc import Collection
from typing import Any

from ..base import paths
from ..base.changes import Changes
from ..base.system import NodeError, record_text
from ..engine.client import Unproven
from ..supervision.state import FAILED, RESTING, SERVING, WAITING, doing, is_stuck
from . import releases, verification


def take_out(changes: Changes) -> str | None:
    """Return what is still awaited."""
    if not paths.MAINTENANCE.exists():
        changes.write(paths.MAINTENANCE, record_text({"since": time.time()}), 0o644)
    for name in releases.replica_names():
        state = releases.read_service(name)
        if (
            state["engine"]["active"]
            and (own := state["supervisor"])
            and own["phase"] not in (WAITING, RESTING, FAILED)
        ):
            return f"{name} is {own['phase']}"
    return None


def put_back(changes: Changes, elapsed: int) -> str | None:
    changes.remove(paths.MAINTENANCE)
    for name in releases.replica_names():
        state = releases.read_service(name)
        if not (state["engine"]["active"] and state["proven"]):
            continue
        probe: Any = state["proven"]["probe"]
        try:
            head = verification.head_state(name, probe, is_candidate=False)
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
        if is_given_up and state["proven"] and any(host in hosts for host, __ in state["proven"]["probe"]["nodes"]):
            changes.run("systemctl", "restart", releases.engine_unit(name))
