"""The programs in a release folder. A release keeps those that it was written with, on all of its nodes alike."""

from __future__ import annotations

from ..base.programs import package_files
from ..engine import launcher, serve_llm
from . import supervisor

# Of the supervisor. From 2 on it checks the model's files before a start, and sees a frozen engine within seconds.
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
# The folder is last on the path, so that it hides none of the engine's packages.
_LAUNCH_TEXT = """\
import sys
from pathlib import Path

folder = Path(__file__).resolve().parent
sys.path.append(str(folder))
from rackrail_node.engine.launcher import main

if __name__ == "__main__":
    main(folder, sys.argv[1:])
"""


def files() -> dict[str, str]:
    return {**package_files(supervisor, launcher, serve_llm), launcher.ENTRY: _LAUNCH_TEXT, ENTRY: _ENTRY_TEXT}
