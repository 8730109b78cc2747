"""The lines that fetch a model and start an engine, wherever it runs."""

from __future__ import annotations

import json
from collections.abc import Mapping, Sequence

from ...module_utils.launcher import COUNT_RAY
from ...module_utils.model_content import EXPORT_FOLDERS, OTHER_RUNTIMES
from ..commands import Launch, environment
from ..groups import ray_argv, ray_home_files
from ..service_settings import is_secret
from .shell import command, word, write_file

RAY_TOKEN = "RAY_AUTH_TOKEN"
_SKIPPED = json.dumps([*(f"*{end}" for end in OTHER_RUNTIMES), *(f"{folder}/*" for folder in EXPORT_FOLDERS)])
_DOWNLOAD = f"""
import sys, huggingface_hub
model, revision, folder = sys.argv[1:]
huggingface_hub.snapshot_download(model, revision=revision, local_dir=folder, ignore_patterns={_SKIPPED})
"""


def download_arguments(launch: Launch) -> list[str]:
    """For the engine's Python, which has huggingface_hub."""
    return ["-c", _DOWNLOAD, launch.service.model, launch.service.revision or "main", launch.model_path]


def split_environment(launch: Launch, host: str) -> tuple[dict[str, str], list[str]]:
    """The variables that a file may hold, and the names of those that it may not."""
    env = environment(launch, host)
    secrets = [name for name, value in env.items() if is_secret(name, value)]
    secrets += [RAY_TOKEN] if env.pop("RAY_AUTH_TOKEN_PATH", None) else []
    return {name: value for name, value in env.items() if name not in secrets}, secrets


def home_lines(launch: Launch, env: Mapping[str, str]) -> list[str]:
    files = {f"{launch.home}/{name}": text for name, text in ray_home_files(env).items()} if launch.on_ray else {}
    folders = dict.fromkeys([launch.home, *(path.rpartition("/")[0] for path in files)])
    return [
        command(["mkdir", "-p", *folders]),
        *(line for path, text in files.items() for line in write_file(path, text)),
    ]


def start_lines(launch: Launch, host: str, serve: Sequence[str] | None, indent: str = "") -> list[str]:
    """The engine stays in the foreground. `serve` is None on a worker of Ray."""
    lines = []
    if launch.on_ray:
        ray = command(ray_argv(launch, host), indent)
        if not serve:
            return ["# It gives up if the head is not there yet.", f"until {ray}; do sleep 5; done"]
        whole = f"rackrail {len(launch.placement.hosts)} {launch.gpu_count}"
        lines = [
            f"{ray} &",
            "# Short of GPUs, vLLM waits half an hour in silence.",
            f"until python3 -c {word(COUNT_RAY)} 2>/dev/null | grep -qx {word(whole)}; do kill -0 $!; sleep 2; done",
        ]
    return [*lines, f"exec {command(serve or (), indent)}"]
