"""The burn-in on one node: our own program in the engine, and then the vendor's tool."""

from __future__ import annotations

import inspect
import json
import re
from pathlib import Path
from typing import Literal, TypedDict

from ..base.system import is_installed
from . import burn_program, engine
from .jobs import Installed
from .workspace import Workspace

_OURS, _VENDORS = engine.JOB, "vendor"
_ROCM = Path("/opt/rocm")
# RVS ends with status 0 whatever it finds, so both tools are judged by what they print.
_VENDORS_FAILURE = re.compile(r"\bFail\b|\bFAIL\b|(?:met|pass): FALSE")
_VENDORS_PASS = re.compile(r"\bPass\b|\bPASS\b|(?:met|pass): TRUE")
_COLOUR = re.compile(r"\x1b\[[0-9;]*m")
_VENDOR_SECONDS = 1800


class Engine(Installed):
    env: dict[str, str]


class BurnJob(TypedDict):
    """The first of the `engines` that is installed is used. `vendor` is None unless all of the node's GPUs are idle."""

    engines: list[Engine]
    gpus: list[int]
    on_cpu: bool
    seconds: int
    vendor: str | None
    model: str | None


class Reading(TypedDict, total=False):
    """`wrong` results `of` so many, at a `rate` in TFLOP/s or GB/s. An error has only its `text`."""

    test: Literal["products", "memory", "copies", "error"]
    gpus: list[int]
    wrong: int
    of: int
    rate: float
    text: str


class VendorRun(TypedDict):
    """It `has_passed` if it has ended well, and says that some test passed. `last` is the end of its output."""

    tool: str
    has_passed: bool
    failures: list[str]
    last: str


class Burnt(TypedDict):
    """`engine` is None if none is installed. `last` is the end of the program's own output."""

    engine: str | None
    gpus: list[int]
    readings: list[Reading]
    last: str
    vendor: VendorRun | None


def lifetime(job: BurnJob) -> int:
    return max(job["seconds"] + 3 * burn_program.GRACE_SECONDS, _VENDOR_SECONDS)


def advance(workspace: Workspace, job: BurnJob) -> Burnt | str:
    """Start whatever comes next. Return what is under way, or at the end what was found."""
    chosen = next((one for one in job["engines"] if engine.is_there(one)), None)
    if chosen and not workspace.has_started(_OURS):
        request = {"gpus": job["gpus"], "on_cpu": job["on_cpu"], "seconds": job["seconds"], "env": chosen["env"]}
        engine.start(workspace, inspect.getsource(burn_program), request, chosen)
    if chosen and workspace.is_running(_OURS):
        return f"testing {len(job['gpus'])} GPUs"
    tool = vendors_command(job["vendor"], job["model"])
    if tool and not workspace.has_started(_VENDORS):
        workspace.start(_VENDORS, tool)
    if tool and workspace.is_running(_VENDORS):
        return f"running {Path(tool[0]).name}"
    log = workspace.log(_OURS) if chosen else ""
    return {
        "engine": (chosen["image"] or chosen["venv"]) if chosen else None,
        "gpus": job["gpus"],
        "readings": readings_in(log),
        "last": _last_words(log),
        "vendor": vendors_run(tool[0], workspace.status(_VENDORS), workspace.log(_VENDORS)) if tool else None,
    }


def readings_in(log: str) -> list[Reading]:
    return [json.loads(line.partition(burn_program.MARK)[2]) for line in log.splitlines() if burn_program.MARK in line]


def vendors_command(vendor: str | None, model: str | None, rocm: Path = _ROCM) -> list[str] | None:
    """DCGM's second level, or RVS's matrix stress with the targets for this GPU. Each takes a few minutes."""
    if vendor == "nvidia" and is_installed("dcgmi"):
        return ["dcgmi", "diag", "--run", "2"]
    configs = (rocm / "share/rocm-validation-suite/conf" / folder / "gst_single.conf" for folder in (model or "", ""))
    if vendor == "amd" and (rocm / "bin/rvs").exists() and (config := next(filter(Path.exists, configs), None)):
        return [str(rocm / "bin/rvs"), "-c", str(config)]
    return None


def vendors_run(program: str, status: int | None, log: str) -> VendorRun:
    lines = (" ".join(line.strip("| ").split()) for line in _COLOUR.sub("", log).splitlines())
    failures = list(dict.fromkeys(line for line in lines if _VENDORS_FAILURE.search(line)))
    has_passed = status == 0 and bool(_VENDORS_PASS.search(_COLOUR.sub("", log)))
    return {"tool": Path(program).name, "has_passed": has_passed, "failures": failures, "last": _last_words(log)}


def _last_words(log: str) -> str:
    return " ".join(" ".join(line for line in log.splitlines() if burn_program.MARK not in line).split())[-300:]
