"""The engines on a node, images and venvs: which build each is, and what it says of itself."""

from __future__ import annotations

import inspect
import json
import re
from collections.abc import Sequence
from pathlib import Path
from typing import TypedDict

from ..base import paths
from ..base.changes import Changes
from ..base.system import NodeError, attempt, digest, is_installed, read_record, record_text
from . import introspect


class _Registries(TypedDict, total=False):
    """A report that was stored without these is still good: the table of releases stands in for them."""

    tool_parsers: list[str]
    reasoning_parsers: list[str]
    decodes_audio: bool
    lacks_loaders: list[str]


class Report(_Registries):
    vllm: str | None
    ray: str | None
    python: str
    runtime: str | None
    flags: list[str] | None
    choices: dict[str, list[str]]
    arity: dict[str, str]
    variables: list[str]


class EngineState(TypedDict):
    """`fingerprint` is equal on two nodes exactly when they have the same build."""

    fingerprint: str
    image_id: str | None
    repo_digests: list[str]
    packages: dict[str, str]
    report: Report | None


class Docker(TypedDict):
    installed: bool
    running: bool


def read_docker() -> Docker:
    installed = is_installed("docker")
    return {"installed": installed, "running": installed and attempt(["docker", "version"], 30).returncode == 0}


def package_name(text: str) -> str:
    return re.sub(r"[-_.]+", "-", text).lower()


def read_image(reference: str) -> EngineState | None:
    inspected = attempt(["docker", "image", "inspect", "--", reference], 60)
    if inspected.returncode != 0:
        return None
    image = json.loads(inspected.stdout)[0]
    # The id of one image differs between Docker's two image stores; its layers do not.
    fingerprint = digest([image["RootFS"]["Layers"], image["Config"].get("Env")])
    return {
        "fingerprint": fingerprint,
        "image_id": image["Id"],
        "repo_digests": image.get("RepoDigests") or [],
        "packages": {},
        "report": _saved_report(fingerprint),
    }


def read_venv(folder: str) -> EngineState | None:
    python = attempt([f"{folder}/bin/python", "-I", "-S", "-V"])
    if python.returncode != 0:
        return None
    records = (path.stem.partition("-") for path in Path(folder).glob("lib/python*/site-packages/*.dist-info"))
    packages = {package_name(name): version for name, __, version in records}
    fingerprint = digest([python.stdout, packages])
    return {
        "fingerprint": fingerprint,
        "image_id": None,
        "repo_digests": [],
        "packages": packages,
        "report": _saved_report(fingerprint),
    }


def _saved_report(fingerprint: str) -> Report | None:
    record = read_record(paths.ENGINES / f"{fingerprint}.json")
    # An answer that lacks something is asked for again.
    return record["report"] if record and record["report"].keys() >= Report.__required_keys__ else None


def ask(changes: Changes, engine: EngineState, python: Sequence[str], package: str = "vllm") -> Report | None:
    """Ask a build once: importing vLLM takes many seconds, and the same build always gives the same answer."""
    is_whole = bool(engine["report"] and engine["report"].keys() >= Report.__annotations__.keys())
    if is_whole or changes.check_mode:
        changes.changed = not is_whole
        return engine["report"]
    done = attempt([*python, "-"], timeout=900, stdin=inspect.getsource(introspect))
    lines = [line for line in done.stdout.splitlines() if line.startswith(introspect.MARK)]
    said = done.stderr.strip()[-800:]
    if not lines:
        raise NodeError(f"The engine's Python does not run: {said}. An image needs python3 and vllm on its PATH.")
    report: Report = json.loads(lines[-1][len(introspect.MARK) :])
    if report["vllm"] is None and package == "vllm":
        raise NodeError("The engine's Python has no vLLM. Check the service's `engine`.")
    if report["vllm"] and report["flags"] is None:
        raise NodeError(
            f"vLLM {report['vllm']} does not start on this node: {said}. Check that it is built for these GPUs."
        )
    changes.write(paths.ENGINES / f"{engine['fingerprint']}.json", record_text({"report": report}), 0o644)
    changes.diffs.clear()
    return report
