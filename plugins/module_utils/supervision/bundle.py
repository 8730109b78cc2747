"""The programs in a release folder. A release keeps those that it was written with, on all of its nodes alike."""

from __future__ import annotations

import inspect

from ..base.programs import package_files
from ..engine import launcher
from ..ray_cluster import serve_llm
from . import supervisor

# 2 starts a release only on its own files, and sees a frozen engine within seconds, with or without its statistics.
REVISION = 2
ENTRY = "supervise.py"
_ENTRY_TEXT = """\
import sys
from pathlib import Path

folder = Path(__file__).resolve().parent
sys.path.insert(0, str(folder))
from rackrail_node.supervision.supervisor import main

main(folder, sys.argv[1])
"""


def files() -> dict[str, str]:
    return {**package_files(supervisor, serve_llm), "launch.py": inspect.getsource(launcher), ENTRY: _ENTRY_TEXT}
