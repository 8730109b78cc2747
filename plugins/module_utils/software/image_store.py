"""Where Docker keeps its images, and how much room is left there."""

from __future__ import annotations

import contextlib
import json
import re
import shutil
import subprocess
from collections.abc import Iterator
from pathlib import Path
from typing import Any, TypedDict

from ..base import paths
from ..base.system import NodeError, attempt, read_text
from ..base.threads import repeating

# The journal and Rackrail's own state are usually on the same disk.
RESERVED_BYTES = 4 * 2**30
ROOM_FIX = "Remove images that no release needs, or set rackrail_docker_data_path to a folder on a larger disk."
CONTAINERD_DROP_IN = paths.UNITS / "containerd.service.d/rackrail-data.conf"


class Room(TypedDict):
    folder: str
    free_bytes: int


def main_pid() -> str:
    return attempt(["systemctl", "show", "--value", "--property=MainPID", "docker.service"]).stdout.strip() or "0"


def docker_info() -> dict[str, Any] | None:
    """systemd is asked first, because a question to Docker's socket would start it."""
    if main_pid() == "0":
        return None
    done = attempt(["docker", "info", "--format", "{{json .}}"], 30)
    return json.loads(done.stdout) if done.returncode == 0 else None


def containerd_root() -> Path:
    ours = re.search(r"--root=(\S+)", read_text(CONTAINERD_DROP_IN) or "")
    theirs = re.search(
        r"""^root *= *["'](.+)["']""", read_text(Path("/etc/containerd/config.toml")) or "", re.MULTILINE
    )
    found = ours or theirs
    return Path(found[1] if found else "/var/lib/containerd")


def data_roots(info: dict[str, Any]) -> dict[str, str]:
    """Where each program's data really is, whatever links lead there."""
    return {"docker": str(Path(info["DockerRootDir"]).resolve()), "containerd": str(containerd_root().resolve())}


def roots_under(folder: str) -> dict[str, str]:
    return {program: f"{folder.rstrip('/')}/{program}" for program in ("docker", "containerd")}


def image_folders(info: dict[str, Any] | None) -> list[Path]:
    """A fresh Docker 29 keeps its images in containerd's folder, and not in its own."""
    if info is None:
        return [Path("/var/lib")]
    in_containerd = "io.containerd.snapshotter" in str(info.get("DriverStatus"))
    return [Path(info["DockerRootDir"]), *([containerd_root()] if in_containerd else [])]


def least_room(folders: list[Path]) -> Room:
    nearest = (next(place for place in (folder, *folder.parents) if place.exists()) for folder in folders)
    free, folder = min((shutil.disk_usage(folder).free, str(folder)) for folder in nearest)
    return {"folder": folder, "free_bytes": free}


@contextlib.contextmanager
def keeping_room(docker: subprocess.Popen[Any], image: str) -> Iterator[None]:
    """End a pull or a load before it fills the disk. No registry says how large an image is once it is unpacked."""
    folders, short = image_folders(docker_info()), list[Room]()

    def watch() -> None:
        if not short and (room := least_room(folders))["free_bytes"] < RESERVED_BYTES:
            short.append(room)
            docker.terminate()

    with repeating(watch, 0.2):
        yield
    if short and docker.wait() != 0:
        what = f"{image} does not fit in {short[0]['folder']}, where {RESERVED_BYTES >> 30} GiB must stay free"
        raise NodeError(f"{what}. {ROOM_FIX}")
