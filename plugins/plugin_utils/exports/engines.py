"""The lines that fetch a model and start an engine, wherever it runs."""

import inspect
import json
from collections.abc import Mapping, Sequence

from ...module_utils.engine import launcher
from ...module_utils.models.content import EXPORT_FOLDERS, OTHER_RUNTIMES
from ..base.secrecy import is_secret
from ..serving.node_group import ray_argv, ray_home_files
from ..serving.release_spec import secret_args
from ..serving.replica import Replica
from ..settings.service import Service
from .shell import command, word, write_file

RAY_TOKEN = "RAY_AUTH_TOKEN"
_SKIPPED = [*(f"*{end}" for end in OTHER_RUNTIMES), *(f"{folder}/*" for folder in EXPORT_FOLDERS)]
_DOWNLOAD = f"""
import sys, huggingface_hub
model, revision, folder = sys.argv[1:]
huggingface_hub.snapshot_download(model, revision=revision, local_dir=folder, ignore_patterns={json.dumps(_SKIPPED)})
"""
_RUN_FILLED = f"""\
from __future__ import annotations
import json, os, re, runpy, shutil, sys
from pathlib import Path
PLACEHOLDER = re.compile({launcher.PLACEHOLDER.pattern!r})
{inspect.getsource(launcher.filled)}{inspect.getsource(launcher.run_filled)}run_filled(sys.argv[1:])
"""


def download_arguments(model: Service, folder: str) -> list[str]:
    """For the engine's Python, which has huggingface_hub."""
    return ["-c", _DOWNLOAD, model.model, model.revision or "main", folder]


def s3_command(model: Service, folder: str) -> list[str]:
    return ["aws", "s3", "sync", f"{model.model}/", folder, *(f"--exclude={name}" for name in (".*", *_SKIPPED))]


def split_environment(replica: Replica, host: str) -> tuple[dict[str, str], list[str]]:
    """The variables that a file may hold, and the names of those that it may not."""
    env = replica.environment(host)
    secrets = [name for name, value in env.items() if is_secret(name, value)]
    if env.pop("RAY_AUTH_TOKEN_PATH", None):
        secrets.append(RAY_TOKEN)
    return {name: value for name, value in env.items() if name not in secrets}, secrets


def secret_flags(replica: Replica, host: str) -> list[str]:
    """The names of the variables from which the node's commands take the secrets in their flags."""
    serve = replica.argv(host) or ()
    return secret_args(replica, host, [*serve, *(ray_argv(replica, host) if replica.on_ray else ())])


def home_lines(replica: Replica, env: Mapping[str, str]) -> list[str]:
    files = {f"{replica.home}/{name}": text for name, text in ray_home_files(env).items()} if replica.on_ray else {}
    folders = dict.fromkeys([replica.home, *(path.rpartition("/")[0] for path in files)])
    if any(secret_flags(replica, host) for host in replica.placement.hosts):
        files[_starter(replica)] = _RUN_FILLED
    return [
        command(["mkdir", "-p", *folders]),
        *(line for path, text in files.items() for line in write_file(path, text)),
    ]


def start_lines(replica: Replica, host: str, serve: Sequence[str] | None, indent: str = "") -> list[str]:
    """The engine stays in the foreground. `serve` is None on a worker of Ray."""
    lines = []
    if replica.on_ray:
        ray = command(_with_secrets(replica, host, ray_argv(replica, host)), indent)
        if not serve:
            return ["# It gives up if the head is not there yet.", f"until {ray}; do sleep 5; done"]
        whole = f"rackrail {len(replica.placement.hosts)} {replica.gpu_count}"
        count = f"python3 -c {word(launcher.COUNT_RAY)} 2>/dev/null"
        lines = [
            f"{ray} &",
            "# Short of GPUs, vLLM waits half an hour in silence.",
            f"until {count} | grep -qx {word(whole)}; do kill -0 $!; sleep 2; done",
        ]
    return [*lines, f"exec {command(_with_secrets(replica, host, serve or ()), indent)}"]


def _with_secrets(replica: Replica, host: str, argv: Sequence[str]) -> Sequence[str]:
    """As on a node that Rackrail runs, a secret is filled in within the process."""
    return ["python3", _starter(replica), *argv] if secret_args(replica, host, argv) else argv


def _starter(replica: Replica) -> str:
    return f"{replica.home}/rackrail_start.py"
