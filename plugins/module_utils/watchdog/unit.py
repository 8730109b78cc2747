"""The watchdog's files and unit. It belongs to no release, so it is renewed with no restart of an engine."""

from __future__ import annotations

from pathlib import Path

from ..base import fence, paths, systemd
from ..base.changes import Changes
from ..base.programs import PACKAGE, package_files
from ..base.system import read_text
from ..roster import standing
from ..service import faults
from . import program

UNIT = "rackrail-watchdog.service"
_FOLDER = paths.STATE / "watchdog"
_UNIT_TEXT = systemd.unit_text(
    "Rackrail's watchdog, for missed changes, hardware faults, cut-off updates and replicas that were given up",
    f"""\
WorkingDirectory={_FOLDER}
ExecStartPre=/usr/bin/python3 -E -s -B -c "from {PACKAGE}.watchdog.program import before_the_doors; before_the_doors()"
ExecStart=/usr/bin/python3 -E -s -B -c "from {PACKAGE}.watchdog.program import main; main()"
SyslogIdentifier=rackrail-watchdog
Restart=always
RestartSec=2""",
    "After=network-online.target",
    "Wants=network-online.target",
)


def _files() -> dict[Path, str]:
    return {_FOLDER / name: text for name, text in package_files(program).items()}


def is_current() -> bool:
    is_installed = read_text(paths.UNITS / UNIT) == _UNIT_TEXT and systemd.is_active_and_enabled(UNIT)
    return is_installed and all(read_text(path) == text for path, text in _files().items())


def install(changes: Changes) -> None:
    if is_current():
        return
    diffs = list(changes.diffs)
    # Stopped first, so that a run that ends halfway leaves nothing that passes for current.
    systemd.shut_down(changes, UNIT)
    changes.remove(_FOLDER)
    for path, text in _files().items():
        changes.write(path, text, 0o644, secret=True)
    changes.diffs[:] = diffs
    systemd.install(changes, UNIT, _UNIT_TEXT)
    if not changes.check_mode:
        # This is no boot, so what serves may go on.
        fence.FOLDER.mkdir(parents=True, exist_ok=True)
    systemd.enable(changes, UNIT)
    systemd.start(changes, UNIT)


def remove(changes: Changes) -> None:
    systemd.shut_down(changes, UNIT)
    changes.remove(_FOLDER)
    changes.remove(paths.UNITS / UNIT)
    changes.remove(faults.RECORD)
    standing.forget(changes)
