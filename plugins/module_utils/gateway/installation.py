"""Making a host match the gateway's plan."""

from __future__ import annotations

import os
import secrets as random_secrets
import shutil
import signal
from pathlib import Path

from ..base import fence, history, paths, systemd
from ..base.changes import Changes
from ..base.system import attempt, output, read_stored, read_text, record_text, tries
from ..contracts.gateway import REQUIREMENTS, Gateway, Secrets
from ..contracts.roster import GATEWAY
from ..door import haproxy_parts
from ..software import venvs
from . import files, verification
from .files import FOLDER, HAPROXY_UNIT, RELAY, RELAY_UNIT, UNIT_TEXTS, USER, StoredSecrets

_STREAM_SECONDS = 300


def configure(changes: Changes, gateway: Gateway, given: Secrets, pip_index: str | None, *, runs_here: bool) -> None:
    secrets = _merged(gateway, given, files.read_secrets(), runs_here=runs_here)
    wanted = files.files(gateway, secrets) if runs_here else {}
    if wanted and not changes.check_mode:
        haproxy_parts.check(FOLDER, wanted)
    if runs_here and (news := _news(gateway, secrets)):
        history.note(changes, "gateway", "gateway", news)
    changes.make_folder(paths.DOORS, 0o700)
    changes.make_folder(paths.GATEWAY, 0o700)
    changes.write(files.SECRETS, record_text(secrets), 0o600, secret=True)
    changes.write(files.RECORD, record_text({"door": gateway, "runs_here": runs_here}), 0o600)
    if runs_here:
        _open(changes, wanted, pip_index)
    else:
        close(changes)


def _news(gateway: Gateway, secrets: StoredSecrets) -> str | None:
    """For the history."""
    record, values = read_stored(files.RECORD, files.Record), files.read_secrets()["keys"]
    if not (record and record["runs_here"]):
        return f"opened on port {gateway['port']}"
    had, has = record["door"]["keys"], gateway["keys"]
    changed = [
        name for name in has if name in had and (had[name], values.get(name)) != (has[name], secrets["keys"][name])
    ]
    keys = {"added": has.keys() - had, "revoked": had.keys() - has, "changed": changed}
    parts = [f"keys {verb}: {', '.join(sorted(names))}" for verb, names in keys.items() if names]
    return "; ".join(parts + ["new models or aliases"] * (record["door"]["models"] != gateway["models"])) or None


def _merged(gateway: Gateway, given: Secrets, stored: StoredSecrets, *, runs_here: bool) -> StoredSecrets:
    """A run may know neither the key of a service outside --limit, nor a certificate that is still good."""
    issued = given if given["certificate"] or not gateway["tls"] else stored
    door_keys = {**stored["door_keys"], **given["door_keys"]}
    return {
        "keys": given["keys"],
        "door_keys": {name: keys for name, keys in door_keys.items() if runs_here and name in gateway["services"]},
        "certificate": issued["certificate"],
        "key": issued["key"] if runs_here else "",
        "own_key": (stored["own_key"] or random_secrets.token_urlsafe(32)) if runs_here else "",
    }


def _open(changes: Changes, wanted: dict[Path, str], pip_index: str | None) -> None:
    is_new_venv = _install_library(changes, pip_index)
    if attempt(["id", USER]).returncode:
        changes.run("useradd", "--system", "--user-group", "--home-dir=/", "--shell=/usr/sbin/nologin", USER)
    haproxy_parts.allow_any_port(changes)
    differing = [path for path, text in wanted.items() if read_text(path) != text]
    is_unread = files.UNREAD.exists()
    is_stale = {
        RELAY_UNIT: is_unread or is_new_venv or any(RELAY in path.parents for path in differing),
        HAPROXY_UNIT: is_unread or any(path.parent == FOLDER for path in differing),
    }
    if not changes.check_mode:
        paths.RUNTIME.mkdir(exist_ok=True)
        files.UNREAD.touch()
        _make_relay_folder()
    _write(changes, wanted)
    for unit, text in UNIT_TEXTS.items():
        systemd.add(changes, unit, text)
        if is_stale[unit] and systemd.state(unit)["active"]:
            # The old workers finish their streams.
            changes.run("systemctl", "reload-or-restart", unit)
        systemd.start(changes, unit)
        systemd.enable(changes, unit)
    if not changes.check_mode:
        verification.await_settings(wanted[files.SETTINGS])
        # Only now, when the relay has the new keys.
        fence.lift(changes, GATEWAY, fence.flag(paths.GATEWAY.name))
        systemd.start(changes, HAPROXY_UNIT)
        files.UNREAD.unlink()


def _install_library(changes: Changes, pip_index: str | None) -> bool:
    if read_text(files.INSTALLED) == "\n".join(REQUIREMENTS):
        return False
    venvs.install(changes, str(files.VENV), REQUIREMENTS, pip_index)
    # The relay is not root, whatever root's umask.
    changes.run("chmod", "a+rx", str(files.VENV.parent))
    changes.run("chmod", "--recursive", "a+rX", str(files.VENV))
    return changes.write(files.INSTALLED, "\n".join(REQUIREMENTS), 0o644)


def _make_relay_folder() -> None:
    """Its settings have the services' keys, so only its own user may enter."""
    RELAY.mkdir(mode=0o750, parents=True, exist_ok=True)
    for folder, mode in ((paths.CONFIG, 0o755), (FOLDER, 0o755), (RELAY, 0o750)):
        folder.chmod(mode)
    shutil.chown(RELAY, group=USER)


def _write(changes: Changes, wanted: dict[Path, str]) -> None:
    for path, text in wanted.items():
        # The record's diff shows the same more plainly than the others' would, and no secret.
        changes.write(path, text, 0o600 if path.parent == FOLDER else 0o644, secret=path.suffix != ".cfg")
    for path in list(FOLDER.rglob("*")):
        if path.is_file() and path not in wanted:
            changes.remove(path)
        elif path.is_dir() and path != RELAY and not changes.check_mode:
            path.chmod(0o755)


def close(changes: Changes) -> None:
    """The usage and the access log stay, and so does the user who owns them."""
    if (paths.UNITS / HAPROXY_UNIT).exists() and not changes.check_mode:
        _finish_streams()
    for unit in reversed(UNIT_TEXTS):
        if (paths.UNITS / unit).exists():
            systemd.shut_down(changes, unit)
            changes.remove(paths.UNITS / unit)
    changes.remove(FOLDER)
    changes.remove(files.UNREAD)
    changes.remove(files.VENV)


def _finish_streams() -> None:
    """On SIGUSR1 HAProxy closes its port, and ends with its last request."""
    if main := int(output(["systemctl", "show", "--value", "--property=MainPID", HAPROXY_UNIT])):
        os.kill(main, signal.SIGUSR1)
        any(not Path(f"/proc/{main}").exists() for __ in tries(_STREAM_SECONDS, 0.2))


def forget(changes: Changes) -> None:
    close(changes)
    changes.remove(paths.GATEWAY)
