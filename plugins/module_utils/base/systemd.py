"""systemd units: their state, and their journal."""

from __future__ import annotations

from typing import TypedDict

from . import paths
from .changes import Changes
from .journal import lines_of
from .system import attempt, output


class UnitState(TypedDict):
    active: bool
    enabled: bool
    invocation: str


def state(unit: str) -> UnitState:
    shown = output(["systemctl", "show", "--property=ActiveState,InvocationID", "--", unit])
    values = dict(line.split("=", 1) for line in shown.splitlines())
    return {
        "active": values["ActiveState"] in ("active", "activating", "reloading"),
        # systemd's own word on this is stale until the next daemon-reload.
        "enabled": (paths.UNITS / "multi-user.target.wants" / unit).is_symlink(),
        "invocation": values.get("InvocationID", ""),
    }


def install(changes: Changes, name: str, text: str) -> bool:
    # Reload only when a unit changes: a daemon-reload can take GPUs from running NVIDIA containers.
    changed = changes.write(paths.UNITS / name, text, 0o644)
    if changed:
        changes.run("systemctl", "daemon-reload")
    return changed


def enable(changes: Changes, unit: str) -> None:
    if not state(unit)["enabled"]:
        changes.run("systemctl", "enable", "--no-reload", unit)


def start(changes: Changes, unit: str) -> None:
    if not state(unit)["active"]:
        changes.note(unit, "stopped\n", "started\n")
        changes.run("systemctl", "start", unit)


def shut_down(changes: Changes, unit: str) -> None:
    """Stop a unit, and keep it from starting at boot."""
    now = state(unit)
    if now["enabled"]:
        changes.run("systemctl", "disable", "--no-reload", unit)
    if now["active"]:
        changes.note(unit, "started\n", "stopped\n")
        changes.run("systemctl", "stop", unit)
    if not changes.check_mode:
        attempt(["systemctl", "reset-failed", unit])


def journal(unit: str, last: int = 20000) -> list[tuple[float, str]]:
    """The time and text of the lines that the unit has written since it last started."""
    return lines_of(state(unit)["invocation"], last)
