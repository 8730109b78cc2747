"""One node's engine, in its container or venv: starting it, and leaving nothing of it behind."""

from __future__ import annotations

import contextlib
import os
import shutil
import signal
import socket
import subprocess
import time
from pathlib import Path

from ..base import journal
from ..base.system import NodeError, attempt, output, read_text
from ..contracts.release import ReleaseSpec
from ..engine import engine_log
from ..hardware import dmabuf
from .release import Release
from .state import Failure, failure

# A killed vLLM leaves its segments in /dev/shm. In a tmpfs of its own they go with it, and nobody else's do.
_CONTAINER_SHM = "--tmpfs=/dev/shm:exec,mode=1777"
_VENV_SHM = ("unshare", "--mount", "--propagation=slave", "sh", "-c", 'mount -t tmpfs shm /dev/shm && exec "$@"', "sh")
# A build that was killed keeps its lock, for which the next one would wait for ever.
_BUILD_LOCKS = ".cache/torch_extensions/**/lock"
# The errors of an engine that has served for days are mostly its clients'.
_RELEVANT_SECONDS = 120


class EngineProcess:
    def __init__(self, release: Release) -> None:
        self._release, self._spec = release, release.spec
        self._child: subprocess.Popen[bytes] | None = None
        self._started = 0.0

    def argv(self) -> list[str]:
        folder, container = self._release.folder, self._spec["container"]
        launcher = str(folder / "launch.py")
        if not container:
            return [*_VENV_SHM, *dmabuf.engine_prefix(in_container=False), f"{self._spec['venv']}/bin/python", launcher]
        options = ["--name", container["name"], "--mount", f"type=bind,source={folder},target={folder},readonly"]
        options += [_CONTAINER_SHM, *(nvidia_devices() if "--gpus=all" in container["options"] else [])]
        options += dmabuf.engine_prefix(in_container=True)
        image = ["--entrypoint", "python3", container["image_id"] or ""]
        return ["docker", "run", *options, *container["options"], *image, launcher]

    def start(self) -> None:
        self._started = time.time()
        if Path(self._spec["firewall"]).exists():
            # The ports are closed before they open, whatever has happened to the rules since boot.
            output(["nft", "--file", self._spec["firewall"]])
        remove_container(self._spec)
        if self._release.host == self._release.head:
            _require_free(self._spec["address"], self._spec["group"]["engine_port"])
        _prepare_folders(self._spec)
        self._child = subprocess.Popen(self.argv(), stdin=subprocess.DEVNULL, start_new_session=True)

    def end(self) -> Failure | None:
        """Why the engine has ended, if it has. Any end is a failure: vLLM exits with status 0 when its core dies."""
        status = self._child.poll() if self._child else None
        if status is None:
            return None
        since, error = max(self._started, time.time() - _RELEVANT_SECONDS), None
        with contextlib.suppress(NodeError, ValueError):
            lines = journal.lines_of(os.environ.get("INVOCATION_ID", ""), 5000)
            error = engine_log.first_error([line for line in lines if line[0] >= since])
        if error and error["kind"] == engine_log.CAUSE:
            return failure(self._release.host, error["text"].removeprefix("rackrail: "))
        if status < 0 or status == 128 + signal.SIGKILL:
            return failure(self._release.host, "the engine was killed")
        text = error["text"].removeprefix("rackrail: ") if error else f"the engine ended with status {status}"
        return failure(self._release.host, text, is_cause=False)

    def stop(self, grace: float) -> None:
        if not (child := self._child):
            return
        child.terminate()
        with contextlib.suppress(subprocess.TimeoutExpired):
            child.wait(grace)
        remove_container(self._spec)
        for pid in (-child.pid, *_others_in_the_unit()):
            with contextlib.suppress(OSError):
                os.kill(pid, signal.SIGKILL)
        # A process that is stuck in a GPU's driver may outlast this. The next start waits for that GPU's memory.
        with contextlib.suppress(subprocess.TimeoutExpired):
            child.wait(5)
        self._child = None


def remove_container(spec: ReleaseSpec) -> None:
    if spec["container"]:
        attempt(["docker", "rm", "--force", spec["container"]["name"]], timeout=60)


def nvidia_devices(dev: Path = Path("/dev")) -> list[str]:
    """A daemon-reload takes away the devices that NVIDIA's hook adds, unless Docker has told systemd of them."""
    # The device files are made on first use.
    attempt(["nvidia-smi", "--list-gpus"])
    attempt(["nvidia-modprobe", "--unified-memory", "--create-nvidia-device-file=0"])
    patterns = ("nvidia[0-9]*", "nvidiactl", "nvidia-uvm*")
    return [f"--device={path}" for pattern in patterns for path in sorted(dev.glob(pattern))]


def _others_in_the_unit() -> list[int]:
    """Ray's processes leave their process group, but not the unit's cgroup."""
    for line in (read_text(Path("/proc/self/cgroup")) or "").splitlines():
        __, controllers, group = line.split(":", 2)
        if controllers in ("", "name=systemd") and Path(group).name.startswith("rackrail-engine@"):
            listed = read_text(Path("/sys/fs/cgroup", controllers.removeprefix("name="), group[1:], "cgroup.procs"))
            if listed:
                return [pid for pid in map(int, listed.split()) if pid not in (0, os.getpid())]
    return []


def _require_free(address: str, port: int) -> None:
    """Or else the other program would be taken for the engine, long before vLLM tried the port."""
    try:
        socket.create_connection((address, port), timeout=2).close()
    except OSError:
        return
    raise NodeError(f"Address already in use: another program listens on the engine's port, {port}")


def _prepare_folders(spec: ReleaseSpec) -> None:
    home = Path(spec["home"])
    home.mkdir(mode=0o700, parents=True, exist_ok=True)
    if "local_copy" in spec:
        # A cloud's scratch disk is empty after a stop, and Docker mounts only what is there.
        Path(spec["local_copy"]).mkdir(mode=0o700, parents=True, exist_ok=True)
    for lock in filter(Path.is_file, home.glob(_BUILD_LOCKS)):
        lock.unlink()
    for name, content in spec["home_files"].items():
        (home / name).parent.mkdir(parents=True, exist_ok=True)
        (home / name).write_text(content)
    if spec["ray"]:
        # Ray rotates the logs of one session, but keeps every session.
        shutil.rmtree(spec["ray"]["folder"], ignore_errors=True)
        Path(spec["ray"]["folder"]).mkdir(mode=0o700, parents=True, exist_ok=True)
