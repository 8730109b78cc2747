"""Moving Docker's and containerd's data to another disk. The old folders are copied, and left for their owner."""

from __future__ import annotations

import shutil
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from ..base import paths
from ..base.changes import Changes
from ..base.system import SEARCH_PATH, NodeError, attempt, output, read_text
from . import docker_daemon
from .image_store import CONTAINERD_DROP_IN, data_roots, docker_info, roots_under

_SETTING = "rackrail_docker_data_path"
POSTPONED = (
    f"Docker's data has not moved to {_SETTING}, since containers are running. "
    "Stop them, Rackrail's with `rackrail stop`, and run again."
)
_DOCKER_DROP_IN = paths.UNITS / "docker.service.d/rackrail-data.conf"
_UNITS = ("docker.socket", "docker.service", "containerd.service")


def move(changes: Changes, path: str) -> None:
    info, wanted = docker_info(), roots_under(str(Path(path).resolve()))
    if info and data_roots(info) == wanted:
        return
    if info and docker_daemon.running_containers(info):
        changes.warn(POSTPONED)
        return
    changes.note("Docker's data", f"{info['DockerRootDir']}\n" if info else "", f"{path}\n")
    if changes.check_mode:
        return
    if info is None or not Path(path).is_dir():
        raise NodeError(
            f"Docker's data cannot move: {path} must be a folder, and Docker must run. Mount the disk first."
        )
    copies = _copies(info, wanted)
    # If the disk is not mounted, neither program may start and fill the folder beneath it.
    needs_disk = f"# Written by Rackrail.\n[Unit]\nRequiresMountsFor={path}\n"
    program = shutil.which("containerd", path=SEARCH_PATH)
    root = f"[Service]\nExecStart=\nExecStart={program} --root={wanted['containerd']}\n"
    files = {
        docker_daemon.FILE: docker_daemon.text_with({"data-root": wanted["docker"]}),
        _DOCKER_DROP_IN: needs_disk,
        CONTAINERD_DROP_IN: needs_disk + root,
    }
    before = {file: read_text(file) for file in files}
    try:
        output(["systemctl", "stop", *_UNITS])
        for source, copy in copies.items():
            output(["cp", "--archive", "--no-target-directory", str(source), str(copy)], 6 * 3600)
        for file, text in files.items():
            changes.write(file, text, 0o644 if before[file] is None else None, secret=file == docker_daemon.FILE)
        _start()
    except NodeError as error:
        attempt(["systemctl", "stop", *_UNITS])
        for file, old in before.items():
            changes.remove(file) if old is None else changes.write(file, old, secret=True)
        for copy in copies.values():
            shutil.rmtree(copy, ignore_errors=True)
        _start()
        raise NodeError(f"Docker's data stays where it was, since it could not move to {path}: {error}") from error
    if copies:
        changes.warn(f"Docker's data was copied to {path}. To free the room, delete {' and '.join(map(str, copies))}.")


def _copies(info: dict[str, Any], wanted: Mapping[str, str]) -> dict[Path, Path]:
    """By source. Data at the new place, as after a new OS, is used only if none would be left behind."""
    namespaces = attempt(["ctr", "namespaces", "list", "--quiet"]).stdout.split()
    if others := [name for name in namespaces if "moby" not in name]:
        raise NodeError(f"containerd also serves {', '.join(others)}, so it is left alone. Unset {_SETTING}.")
    if not (info["Images"] or info["Containers"] or output(["docker", "volume", "ls", "--quiet"])):
        return {}
    copies = {Path(root): Path(wanted[name]) for name, root in data_roots(info).items() if root != wanted[name]}
    for source, copy in copies.items():
        if any(copy.glob("*")):
            raise NodeError(f"{source} is to be copied to {copy}, which is not empty. Move that out of the way.")
    return {source: copy for source, copy in copies.items() if source.is_dir()}


def _start() -> None:
    output(["systemctl", "daemon-reload"])
    attempt(["systemctl", "reset-failed", *_UNITS])
    output(["systemctl", "start", "docker.service"], 300)
