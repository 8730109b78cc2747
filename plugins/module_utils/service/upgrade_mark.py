"""The mark of a node that an upgrade has begun on. While it is there, the node's replicas take no requests."""

from __future__ import annotations

from ..base import history, paths
from ..base.changes import Changes
from ..base.system import read_record, record_text
from ..hardware.machine import read_boot_id


def begin(changes: Changes, changed: str, *, needs_a_boot: bool) -> None:
    """It notes the boot before any package changes, so that a run that is cut off still owes the reboot."""
    before = read_record(paths.UPGRADE) or {}
    if not before:
        history.note(changes, "upgrade", "", f"upgrade begun: {changed}")
    boot = read_boot_id() if needs_a_boot else before.get("stale_boot")
    changes.write(paths.UPGRADE, record_text({"changed": before.get("changed") or changed, "stale_boot": boot}), 0o644)


def owes_a_reboot() -> bool:
    return (read_record(paths.UPGRADE) or {}).get("stale_boot") == read_boot_id()


def end(changes: Changes) -> None:
    if record := read_record(paths.UPGRADE):
        history.note(changes, "upgrade", "", f"upgraded: {record['changed']}")
        changes.remove(paths.UPGRADE)
