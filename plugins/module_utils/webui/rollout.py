"""Starting and updating Open WebUI. If it does not come up, the previous one and its database are put back."""

from __future__ import annotations

import contextlib
import json
import secrets
import shutil
import ssl
import time
import urllib.request

from ..base import paths, systemd
from ..base.changes import Changes
from ..base.journal import lines_of
from ..base.system import NodeError, output, read_text, record_text
from ..engine.client import Endpoint, Unproven
from . import files
from .files import UNIT, Record, WebUiSpec

_START_SECONDS = 600
# A new version changes the database, and the old one cannot read that.
_BACKUP = files.FOLDER / "database-before-update"
_DATABASE = "webui.db*"


def configure(changes: Changes, settings: WebUiSpec) -> None:
    before = files.read_webui()
    is_update = bool(before and before["settings"]["image"] != settings["image"])
    if changes.check_mode:
        known: Record = before or {"settings": settings, "command": [], "session_key": ""}
        _install(changes, {**known, "settings": settings})
        return
    if not read_text(files.PASSWORD):
        raise NodeError(f"There is no password in {files.PASSWORD}. Run the secret role first.")
    _check_connections(settings)
    key = before["session_key"] if before else secrets.token_urlsafe(32)
    record: Record = {"settings": settings, "command": _command_of(settings["image"]), "session_key": key}
    # After a run that was cut off, the database is already the new version's.
    if before and is_update and read_text(paths.UNITS / UNIT) != files.unit_text(settings["image"]):
        systemd.shut_down(changes, UNIT)
        _copy_database(to_backup=True)
    try:
        _install(changes, record, must_restart=record != before)
        _await_start(settings)
    except Unproven as failure:
        systemd.shut_down(changes, UNIT)
        outcome = "It is left stopped."
        if before and before != record:
            if is_update:
                _copy_database(to_backup=False)
            _install(changes, before)
            outcome = "The previous one is put back."
            try:
                _await_start(before["settings"])
            except Unproven as again:
                outcome += f" That {again}"
        raise NodeError(f"Open WebUI {failure}\n  {outcome} `journalctl -u {files.NAME}` has its log.") from failure
    changes.write(files.RECORD, record_text(record), 0o600, secret=True)


def remove(changes: Changes) -> None:
    """The data, the password and the session key stay, for its return."""
    if (paths.UNITS / UNIT).exists():
        systemd.shut_down(changes, UNIT)
        changes.remove(paths.UNITS / UNIT)


def _install(changes: Changes, record: Record, *, must_restart: bool = False) -> None:
    changes.make_folder(files.FOLDER, 0o700)
    changes.make_folder(files.DATA, 0o700)
    written = [changes.write(path, text, 0o600, secret=True) for path, text in files.private_files(record).items()]
    written.append(systemd.install(changes, UNIT, files.unit_text(record["settings"]["image"])))
    if must_restart or any(written):
        changes.run("systemctl", "restart", UNIT)
    systemd.start(changes, UNIT)
    systemd.enable(changes, UNIT)


def _command_of(image: str) -> list[str]:
    config = json.loads(output(["docker", "image", "inspect", "--format={{json .Config}}", image]))
    return [*(config.get("Entrypoint") or ()), *(config.get("Cmd") or ())]


def _copy_database(*, to_backup: bool) -> None:
    source, target = (files.DATA, _BACKUP) if to_backup else (_BACKUP, files.DATA)
    if source.is_dir():
        target.mkdir(exist_ok=True)
        for old in target.glob(_DATABASE):
            old.unlink()
        for file in source.glob(_DATABASE):
            shutil.copy2(file, target)


def _check_connections(settings: WebUiSpec) -> None:
    """Open WebUI would only show an empty list of models. A 503 passes: that door only has no replica ready."""
    context = ssl.create_default_context(
        cadata=files.trusted(settings).encode("ascii", "ignore").decode().strip() or None
    )
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}), urllib.request.HTTPSHandler(context=context))
    for url, key in zip(settings["urls"], settings["keys"]):
        request = urllib.request.Request(f"{url}/models", headers={"Authorization": f"Bearer {key}"})
        try:
            opener.open(request, timeout=30).close()
        except OSError as error:
            if getattr(error, "code", None) != 503:
                fix = "In rackrail_webui's `urls`, give the address by which this node reaches it."
                raise NodeError(f"Open WebUI could not use {url}: {error}.\n  {fix}") from error


def _await_start(settings: WebUiSpec) -> None:
    address = settings["listen"].replace("0.0.0.0", "127.0.0.1")
    page = Endpoint(address, settings["port"], timeout=10, certificate=settings.get("certificate"))
    started, deadline = systemd.state(UNIT)["invocation"], time.monotonic() + _START_SECONDS
    while systemd.state(UNIT)["invocation"] == started and time.monotonic() < deadline:
        with contextlib.suppress(Unproven):
            config = page.json("/api/config")
            break
        if page.certificate and Endpoint(address, settings["port"], timeout=10).status("/api/config") == 200:
            raise Unproven("speaks plain HTTP, as its image ignores UVICORN_SSL_CERTFILE. Use the official image.")
        time.sleep(1)
    else:
        what = "has ended" if time.monotonic() < deadline else f"does not answer after {_START_SECONDS} s"
        raise Unproven(f"{what}. Its last log lines: {' '.join(text for __, text in lines_of(started, 3))[-500:]}")
    if config.get("onboarding"):
        raise Unproven("has not created its administrator, so any visitor could become one. Use a newer image.")
