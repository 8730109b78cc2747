"""Starting, changing and removing a node's exporters and Prometheus."""

from __future__ import annotations

import os
import tempfile
import time
from collections.abc import Mapping
from pathlib import Path

from ..base import systemd
from ..base.changes import Changes
from ..base.system import NodeError, attempt, read_text
from ..engine.client import Endpoint
from . import files
from .files import EXPORTER, PROMETHEUS, MonitoringSpec

# Prometheus replays its log before it is ready.
_START_SECONDS = 300


def configure(changes: Changes, settings: MonitoringSpec) -> None:
    """Prometheus's data always stays."""
    wanted = files.wanted(settings)
    for unit in [unit for unit in files.read_state() if unit not in wanted]:
        systemd.shut_down(changes, unit)
        for path in files.FILES[unit]:
            changes.remove(path)
    if (prometheus := settings["prometheus"]) and not changes.check_mode:
        _check_config(prometheus["image"], wanted[PROMETHEUS])
        changes.make_folder(files.DATA, 0o700)
        os.chown(files.DATA, files.NOBODY, files.NOBODY)
        changes.make_folder(files.PROMETHEUS_FOLDER)
        files.PROMETHEUS_FOLDER.chmod(0o755)
    for unit, texts in wanted.items():
        _install(changes, unit, texts)
    if (exporter := settings["exporter"]) and not changes.check_mode:
        _await_start(EXPORTER, Endpoint("127.0.0.1", exporter["port"], timeout=10), "/metrics")
    if prometheus and not changes.check_mode:
        address = prometheus["listen"].replace("0.0.0.0", "127.0.0.1")
        _await_start(PROMETHEUS, Endpoint(address, prometheus["port"], timeout=10), "/-/ready")


def _check_config(image: str, texts: Mapping[Path, str]) -> None:
    """With the image's promtool, before the running Prometheus is touched."""
    if all(read_text(path) == text for path, text in texts.items()):
        return
    with tempfile.TemporaryDirectory(dir=files.DATA.parent) as draft:
        for path, text in texts.items():
            Path(draft, path.name).write_text(text)
        options = ["--rm", "--network=none", "--user=0", f"--volume={draft}:/draft:ro,Z", "--entrypoint=/bin/promtool"]
        done = attempt(["docker", "run", *options, image, "check", "config", "/draft/prometheus.yml"])
    if done.returncode != 0:
        said = (done.stderr or done.stdout).strip()[-1000:]
        raise NodeError(
            f"{image} does not take the configuration: {said}\n  Use Prometheus's own image, 2.42 or later."
        )


def _install(changes: Changes, unit: str, texts: Mapping[Path, str]) -> None:
    (__, unit_text), *others = texts.items()
    # Prometheus watches the targets by itself.
    written = [changes.write(path, text, 0o644) and path != files.TARGETS for path, text in others]
    if systemd.install(changes, unit, unit_text) or any(written):
        changes.run("systemctl", "restart", unit)
    systemd.start(changes, unit)
    systemd.enable(changes, unit)


def _await_start(unit: str, endpoint: Endpoint, path: str) -> None:
    started, deadline = systemd.state(unit)["invocation"], time.monotonic() + _START_SECONDS
    while systemd.state(unit)["invocation"] == started and time.monotonic() < deadline:
        if endpoint.status(path) == 200:
            return
        time.sleep(0.3)
    said = attempt(["journalctl", "--unit", unit, "--lines=12", "--output=cat"]).stdout.strip()[-1200:]
    raise NodeError(f"{unit} does not start. Fix the error in its log, and run again:\n{said}")
