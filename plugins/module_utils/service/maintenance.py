"""Taking a node out of service and putting it back. The supervisors do the work; this sets the mark and watches."""

from __future__ import annotations

import time
from collections.abc import Collection

from ..base import history, paths
from ..base.changes import Changes
from ..base.system import NodeError, read_record, record_text, replacing
from ..contracts.maintenance import BY_AN_UPGRADE, BY_THE_OPERATOR, Cause, Maintenance
from ..contracts.release import hosts_of
from ..door import closing
from ..engine.client import Unproven
from ..hardware.machine import read_boot_id
from ..supervision.state import FAILED, RESTING, SERVING, WAITING, doing, is_stuck
from . import faults, releases, verification


def read() -> Maintenance | None:
    """A record from 0.1.0 has only its time."""
    if not (record := read_record(paths.MAINTENANCE)):
        return None
    boot = read_boot_id()
    return {
        "cause": record.get("cause", BY_THE_OPERATOR),
        "reason": record.get("reason", ""),
        "has_rebooted": record.get("boot", boot) != boot,
    }


def _record(cause: Cause, reason: str) -> str:
    return record_text({"since": time.time(), "cause": cause, "reason": reason, "boot": read_boot_id()})


def mark(cause: Cause, reason: str = "") -> None:
    """For the node itself. It keeps a mark that is there."""
    if not paths.MAINTENANCE.exists():
        with replacing(paths.MAINTENANCE, durably=True) as draft:
            draft.write_text(_record(cause, reason))


def take_out(changes: Changes, cause: Cause) -> str | None:
    """Return what is still awaited. A node that an operator takes out is theirs to put back, whoever had it before."""
    before = read()
    if not before or (cause == BY_THE_OPERATOR and before["cause"] != cause):
        changes.write(paths.MAINTENANCE, _record(cause, before["reason"] if before else ""), 0o644)
        history.note(changes, "maintenance", "", "drained" + " for an upgrade" * (cause == BY_AN_UPGRADE))
    for name in releases.replica_names():
        state = releases.read_service(name)
        supervisor = state["supervisor"]
        if state["engine"]["active"] and supervisor and supervisor["phase"] not in (WAITING, RESTING, FAILED):
            return f"{name} is {supervisor['phase']}"
    # An operator may cut the power next. An upgrade closes the doors itself.
    is_awaited = cause == BY_THE_OPERATOR and not changes.check_mode
    if is_awaited and closing.is_emptying(time.time() - paths.MAINTENANCE.stat().st_mtime):
        return "its front doors are finishing their requests"
    return None


def put_back(changes: Changes, elapsed: int, cause: Cause) -> str | None:
    """An upgrade proves the node's answers before it lets requests in. An operator's word ends that too."""
    if cause != BY_AN_UPGRADE:
        changes.remove(paths.UPGRADE)
    if paths.MAINTENANCE.exists() and not changes.check_mode:
        faults.acknowledge()
        history.note(changes, "maintenance", "", "resumed")
    changes.remove(paths.MAINTENANCE)
    for name in releases.replica_names():
        state = releases.read_service(name)
        # One that is behind may have been moved, and have no group to start with.
        if not (state["engine"]["active"] and state["proven"]) or state["is_behind"]:
            continue
        try:
            head = verification.head_state(name, state["proven"]["probe"], is_candidate=False)
        except Unproven as failure:
            fix = "\n  It takes no requests. Fix that, and run `rackrail upgrade` again." * (cause == BY_AN_UPGRADE)
            raise NodeError(f"The node is back, but {name} does not start: {failure}{fix}") from failure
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
