"""systemd units: their text, their state and their journal."""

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
        "enabled": is_enabled(unit),
        "invocation": values.get("InvocationID", ""),
    }


def is_enabled(unit: str) -> bool:
    """By the link, since what systemd reports is stale until the next daemon-reload."""
    return (paths.UNITS / "multi-user.target.wants" / unit).is_symlink()


def is_active_and_enabled(unit: str) -> bool:
    now = state(unit)
    return now["active"] and now["enabled"]


def unit_text(description: str, service: str, *ordering: str) -> str:
    """A unit that starts at boot, and that systemd never gives up restarting. `service` is its [Service] section."""
    header = "\n".join([f"Description={description}", *ordering, "StartLimitIntervalSec=0"])
    return f"[Unit]\n{header}\n\n[Service]\n{service}\n\n[Install]\nWantedBy=multi-user.target\n"


def container_unit_text(name: str, description: str, arguments: str, *stop_options: str) -> str:
    service = f"""\
ExecStartPre=-docker rm --force {name}
ExecStart=docker run --name={name} --rm --init --pull=never --log-driver=none {arguments}
ExecStop=-docker stop {" ".join([*stop_options, name])}
SyslogIdentifier={name}
SuccessExitStatus=143
Restart=always
RestartSec=5"""
    needed = "docker.service network-online.target"
    return unit_text(description, service, f"After={needed}", f"Wants={needed}")


def install(changes: Changes, name: str, text: str) -> bool:
    # Reload only when a unit changes: a daemon-reload can take GPUs from running NVIDIA containers.
    changed = changes.write(paths.UNITS / name, text, 0o644)
    if changed:
        changes.run("systemctl", "daemon-reload")
    return changed


def add(changes: Changes, name: str, text: str) -> None:
    """systemd finds a new unit with no daemon-reload."""
    if (paths.UNITS / name).exists():
        install(changes, name, text)
    else:
        changes.write(paths.UNITS / name, text, 0o644)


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
