"""Running a test where the engine will run: in its image with its devices and variables, or in its venv."""

from __future__ import annotations

import inspect
import json
import os
from collections.abc import Mapping
from typing import Any

from ..base.system import attempt
from ..engine import builds, engine_log
from ..hardware import dmabuf
from ..supervision.process import nvidia_devices
from . import in_engine, logs
from .jobs import EngineJob, Installed, Served
from .workspace import Workspace

JOB = "engine"


def serve(workspace: Workspace, job: EngineJob) -> Served:
    """It only starts the test, since the ranks must meet however few hosts Ansible talks to at once."""
    finish(workspace)
    if not is_there(job):
        workspace.keep([{"test": "absent", "replica": job["replica"]}])
        return {"absent": True}
    start(workspace, inspect.getsource(in_engine), job["request"], job)
    return {}


def is_there(engine: Installed) -> bool:
    return bool(builds.read_image(engine["image"]) if engine["image"] else os.access(_python(engine), os.X_OK))


def _python(engine: Installed) -> str:
    return f"{engine['venv']}/bin/python"


def start(workspace: Workspace, source: str, request: Mapping[str, Any], engine: Installed) -> None:
    """Start a program under the engine's Python, with its request in a file beside it."""
    program, home = workspace.folder / "in_engine.py", workspace.folder / "home"
    home.mkdir(exist_ok=True)
    program.write_text(source)
    program.with_suffix(".json").write_text(json.dumps({**request, "env": {**request["env"], "HOME": str(home)}}))
    python = [*dmabuf.engine_prefix(in_container=False), _python(engine)]
    if engine["image"]:
        (workspace.folder / "container").touch()
        options = [f"--name={workspace.name}", f"--mount=type=bind,source={workspace.folder},target={workspace.folder}"]
        options += nvidia_devices() if "--gpus=all" in engine["options"] else []
        options += dmabuf.engine_prefix(in_container=True)
        python = ["docker", "run", *options, *engine["options"], "--entrypoint=python3", engine["image"]]
    workspace.start(JOB, [*python, str(program)])


def probe(workspace: Workspace, job: EngineJob, peers: Mapping[str, Served]) -> None:
    if any(peer.get("absent") for peer in peers.values()):
        return
    status, log = workspace.wait(JOB), workspace.log(JOB)
    transports, direct = logs.nccl_transports(log)
    said = [json.loads(line.partition(in_engine.MARK)[2]) for line in log.splitlines() if in_engine.MARK in line]
    error = None if status == 0 else engine_log.first_error([(0, line) for line in log.splitlines()])
    if status and not error:
        last = " ".join(log.split())[-300:]
        error = {"kind": engine_log.CAUSE, "time": 0, "text": f"status {status} after: {last}"}
    if error:
        error["time"] = (workspace.folder / f"{JOB}.log").stat().st_mtime
    found = {"status": status, "error": error, "said": said, "transports": transports, "direct": direct}
    workspace.keep(
        [{"test": job["request"]["test"], "replica": job["replica"], **found, "mori": logs.mori_averages(log)}]
    )


def finish(workspace: Workspace) -> None:
    if (workspace.folder / "container").exists():
        attempt(["docker", "rm", "--force", workspace.name])
    workspace.stop()
