"""dockerd's own settings. It is never restarted while a container runs."""

from __future__ import annotations

import json
import re
from pathlib import Path
from typing import Any, TypedDict

from ..base.changes import Changes
from ..base.system import NodeError, attempt, read_text
from . import proxy
from .image_store import data_roots, docker_info, main_pid

POSTPONED = "Docker takes its new settings when it next starts. A run restarts it once no container is running."
FILE = Path("/etc/docker/daemon.json")
_CGROUP_OPTION = "native.cgroupdriver="
_NVIDIA_RUNTIME = {"path": "nvidia-container-runtime", "args": []}


class Daemon(TypedDict):
    """`for_nvidia` says whether the file has what NVIDIA's GPUs need, and `uses_file` whether dockerd has read it."""

    containers: int
    data_roots: dict[str, str]
    proxy_stamp: str | None
    for_nvidia: bool
    uses_file: bool


def for_nvidia(settings: dict[str, Any], runtimes: list[str], flags: str = "") -> dict[str, Any]:
    """With systemd's cgroup driver, any `systemctl daemon-reload` takes the GPUs from running containers.

    A driver that someone has chosen stays. dockerd does not start with an option both in its `flags` and in the file.
    """
    merged = dict(settings)
    if _chosen_cgroup_driver(settings) is None and not re.search(r"--exec-opt\b", flags):
        merged["exec-opts"] = [*settings.get("exec-opts", []), f"{_CGROUP_OPTION}cgroupfs"]
    if "nvidia" not in (*runtimes, *settings.get("runtimes", {})) and "--add-runtime" not in flags:
        merged["runtimes"] = {**settings.get("runtimes", {}), "nvidia": _NVIDIA_RUNTIME}
    return merged


def _chosen_cgroup_driver(settings: dict[str, Any]) -> str | None:
    options = (option for option in settings.get("exec-opts", []) if option.startswith(_CGROUP_OPTION))
    return next((option[len(_CGROUP_OPTION) :] for option in options), None)


def _settings() -> dict[str, Any] | None:
    try:
        settings = json.loads((read_text(FILE) or "").strip() or "{}")
    except ValueError:
        return None
    return settings if isinstance(settings, dict) else None


def _valid_settings() -> dict[str, Any]:
    if (settings := _settings()) is None:
        raise NodeError(f"{FILE} is not a JSON object, and was left as it is. Fix it, and run again.")
    return settings


def text_with(added: dict[str, Any]) -> str:
    return json.dumps({**_valid_settings(), **added}, indent=2) + "\n"


def running_containers(info: dict[str, Any]) -> int:
    return int(info.get("ContainersRunning", 0) + info.get("ContainersPaused", 0))


def _flags() -> str:
    """The unit can take some from a variable, which only the running process shows."""
    running = read_text(Path(f"/proc/{main_pid()}/cmdline")) or ""
    return running + attempt(["systemctl", "show", "--property=ExecStart", "docker.service"]).stdout


def read_daemon(info: dict[str, Any] | None) -> Daemon | None:
    settings = _settings()
    if info is None:
        return None
    environment = read_text(Path(f"/proc/{main_pid()}/environ")) or ""
    stamp = re.search(rf"\b{proxy.STAMP}=(\w+)", environment)
    runtimes, named = list(info.get("Runtimes") or {}), settings or {}
    return {
        "containers": running_containers(info),
        "data_roots": data_roots(info),
        "proxy_stamp": stamp[1] if stamp else None,
        "for_nvidia": settings is not None and for_nvidia(settings, runtimes, _flags()) == settings,
        "uses_file": set(named.get("runtimes", {})) <= set(runtimes)
        and _chosen_cgroup_driver(named) in (None, info.get("CgroupDriver")),
    }


def is_stale(daemon: Daemon, proxy_stamp: str | None, *, nvidia: bool) -> bool:
    return daemon["proxy_stamp"] != proxy_stamp or (nvidia and not (daemon["for_nvidia"] and daemon["uses_file"]))


def configure(changes: Changes, *, nvidia: bool) -> None:
    before, daemon = read_text(FILE), read_daemon(docker_info())
    if nvidia:
        settings = _valid_settings()
        merged = for_nvidia(settings, list((docker_info() or {}).get("Runtimes") or {}), _flags())
        if merged != settings:
            # The file can hold a proxy's password.
            changes.write(FILE, text_with(merged), 0o644 if before is None else None, secret=True)
    if daemon is None or not is_stale(daemon, proxy.variables().get(proxy.STAMP), nvidia=nvidia):
        return
    if daemon["containers"]:
        changes.warn(POSTPONED)
        return
    changes.note("docker.service", "running\n", "restarted\n")
    changes.run("systemctl", "daemon-reload")
    try:
        changes.run("systemctl", "restart", "docker.service")
    except NodeError as error:
        changes.remove(FILE) if before is None else changes.write(FILE, before, secret=True)
        attempt(["systemctl", "reset-failed", "docker.service"])
        attempt(["systemctl", "restart", "docker.service"])
        raise NodeError(f"Docker did not start, so {FILE} was put back. See `journalctl -u docker`.") from error
