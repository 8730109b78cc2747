"""The programs in a release folder. A release keeps those that it was written with, on all of its nodes alike."""

from __future__ import annotations

import inspect

from .. import answers, engine_log, engine_report, journal, launcher, paths, system
from ..ray_cluster import apps, dashboard, serve_llm
from . import needs, process, ray_vitals, release, state, supervisor, vitals, wire

ENTRY = "supervise.py"
_ENTRY_TEXT = """\
import sys
from pathlib import Path

folder = Path(__file__).resolve().parent
sys.path.insert(0, str(folder))
from rackrail_node.supervision.supervisor import main

main(folder, sys.argv[1])
"""
_SHARED = (answers, engine_log, journal, launcher, paths, system)
_FOR_RAY = (apps, dashboard, engine_report, ray_vitals, serve_llm)


def files() -> dict[str, str]:
    modules = (*_SHARED, *_FOR_RAY, needs, process, release, state, supervisor, vitals, wire)
    own = {module.__name__.rpartition("module_utils.")[2].replace(".", "/"): module for module in modules}
    package = {f"rackrail_node/{name}.py": inspect.getsource(module) for name, module in own.items()}
    return {**package, "launch.py": inspect.getsource(launcher), ENTRY: _ENTRY_TEXT}
