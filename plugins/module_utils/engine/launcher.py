"""Runs Ray, if there is one, and vLLM, until either ends. The supervisor starts it under the engine's own Python.

A copy lies in each release folder. Arguments and variables go from release.json straight to exec, through no shell
and no unit file. A command with a secret in its flags is run by the launcher again, which keeps that out of `ps`.
"""

# A program, not a module: it prints and exits.
# pylint: disable=ansible-bad-function

from __future__ import annotations

import contextlib
import json
import os
import re
import runpy
import shutil
import signal
import socket
import subprocess
import sys
import time
from collections.abc import Mapping, Sequence
from pathlib import Path

from ..contracts.release import RaySpec, ReleaseSpec
from .aiter_cache import aiter_variables
from .vocabulary import NoVocabulary, vocabulary_variables

ENTRY = "launch.py"
LOCAL_MODEL = "local_model"
PREFIX = "rackrail: "
GRACE_SECONDS = 20
COUNT_RAY = """
import ray
ray.init(log_to_driver=False)
alive = [node for node in ray.nodes() if node["Alive"]]
print("rackrail", len(alive), int(sum(node["Resources"].get("GPU", 0) for node in alive)))
"""
_SERVE_LLM = """
import os, sys
sys.path.append(sys.argv[1])
from rackrail_node.engine.launcher import filled
from rackrail_node.engine.serve_llm import serve_llm
serve_llm(filled(sys.argv[2:], os.environ))
"""
# It stands for a secret in a flag, and names the variable that has it.
PLACEHOLDER = re.compile(r"\(secret:((?:RAY_)?ARG_\w+)\)")


def placeholder(name: str) -> str:
    return f"(secret:{name})"


def filled(words: Sequence[str], secrets: Mapping[str, str]) -> list[str]:
    def fill(found: re.Match[str]) -> str:
        in_quotes, name = found.groups()
        if name not in secrets:
            return found[0]
        return json.dumps(secrets[name]) if in_quotes else secrets[name]

    return [re.sub(f'(")?{PLACEHOLDER.pattern}(?(1)")', fill, word) for word in words]


def run_filled(argv: Sequence[str]) -> None:
    """Run a Python program such as `vllm` in this process, so that its arguments are in no command line."""
    program = shutil.which(argv[0])
    if not program:
        sys.exit(f"rackrail: error: cannot run {argv[0]}: No such file or directory")
    try:
        compile(Path(program).read_bytes(), program, "exec")
    except (SyntaxError, ValueError):
        sys.exit(f"rackrail: error: a flag has a secret, so {program} must be the Python program, not a wrapper")
    sys.argv, sys.path[0] = [program, *filled(argv[1:], os.environ)], str(Path(program).resolve().parent)
    runpy.run_path(program, run_name="__main__")


def say(message: str) -> None:
    print(PREFIX + message, flush=True)


class Children:
    """Processes that live and die as one."""

    def __init__(self, env: Mapping[str, str], grace: float) -> None:
        self._env, self._grace = env, grace
        self._running: dict[str, subprocess.Popen[bytes]] = {}

    def __enter__(self) -> Children:  # noqa: PYI034 - Python 3.9 has no Self.
        signal.signal(signal.SIGTERM, lambda *__: sys.exit(0))
        return self

    def __exit__(self, *__: object) -> None:
        signal.signal(signal.SIGTERM, signal.SIG_IGN)
        deadline = time.monotonic() + self._grace
        for child in reversed(self._running.values()):
            child.terminate()
            try:
                child.wait(max(deadline - time.monotonic(), 0))
            except subprocess.TimeoutExpired:
                child.kill()

    def start(self, name: str, argv: Sequence[str]) -> None:
        try:
            self._running[name] = subprocess.Popen(argv, env=self._env, stdin=subprocess.DEVNULL)
        except OSError as error:
            sys.exit(f"{PREFIX}error: cannot run {argv[0]}: {error.strerror}")

    def watch(self, seconds: float) -> None:
        """Any end is a failure: vLLM exits with status 0 when its engine dies."""
        time.sleep(seconds)
        for name, child in self._running.items():
            status = child.poll()
            if status is not None:
                say(f"{name} was killed by signal {-status}" if status < 0 else f"{name} ended with status {status}")
                sys.exit(1)

    def watch_forever(self) -> None:
        while True:
            self.watch(0.2)


def engine(folder: Path, spec: ReleaseSpec) -> None:
    env = {**os.environ, **spec["env"], **json.loads((folder / "secrets.json").read_text())["env"]}
    if spec["venv"]:
        env["PATH"] = f"{spec['venv']}/bin:{env['PATH']}"
    env.update(aiter_variables(spec, env))
    try:
        env.update(vocabulary_variables(spec["needs"], Path(spec["home"]), env))
    except NoVocabulary as reason:
        say(str(reason))
    ray = spec["ray"]
    with Children(env, GRACE_SECONDS) as children:
        if ray:
            if "--head" not in ray["argv"]:
                say("waiting for the Ray head")
                while not _head_listens(ray):
                    children.watch(1)
            children.start("Ray", _command(ray["argv"], folder, spec))
        if spec["serve"]:
            serve = _with_local_model(spec["serve"], folder)
            if ray:
                _await_ray(children, env, ray)
            if ray and ray.get("serve_llm"):
                children.start("vLLM", [sys.executable, "-c", _SERVE_LLM, str(folder), *serve[2:]])
            else:
                children.start("vLLM", _command(serve, folder, spec))
        children.watch_forever()


def _with_local_model(serve: list[str], folder: Path) -> list[str]:
    link = folder / LOCAL_MODEL
    if link.is_dir():
        return [*serve[:2], str(link.readlink()), *serve[3:]]
    if link.is_symlink():
        say(f"the local copy is gone, so the weights are loaded from {serve[2]}")
    return serve


def _command(argv: list[str], folder: Path, spec: ReleaseSpec) -> list[str]:
    has_secret = any(placeholder(name) in word for name in spec.get("secret_args", ()) for word in argv)
    return [sys.executable, str(folder / ENTRY), *argv] if has_secret else argv


def _head_listens(ray: RaySpec) -> bool:
    address, port = ray["head"]
    with contextlib.suppress(OSError), socket.create_connection((str(address), int(port)), timeout=3):
        return True
    return False


def _await_ray(children: Children, env: Mapping[str, str], ray: RaySpec) -> None:
    """Short of GPUs, vLLM waits half an hour in silence; on ROCm, finding no cluster, it starts one of its own."""
    nodes = gpus = 0
    while nodes < ray["nodes"] or gpus < ray["gpus"]:
        say(f"waiting for Ray: {nodes} of {ray['nodes']} nodes, {gpus} of {ray['gpus']} GPUs")
        children.watch(2)
        if _head_listens(ray):
            with contextlib.suppress(subprocess.TimeoutExpired):
                count = [sys.executable, "-c", COUNT_RAY]
                said = subprocess.run(count, env=env, capture_output=True, text=True, timeout=60, check=False).stdout
                for line in said.splitlines():
                    if line.startswith("rackrail "):
                        nodes, gpus = map(int, line.split()[1:])
    say(f"Ray has all {nodes} nodes and {gpus} GPUs")


def main(folder: Path, argv: Sequence[str]) -> None:
    if argv:
        run_filled(argv)
    else:
        engine(folder, json.loads((folder / "release.json").read_text())["spec"])
