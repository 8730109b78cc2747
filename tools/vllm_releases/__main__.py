"""Rewrites the table of vLLM releases, or checks that it is current."""

import argparse
import difflib
import gc
import sys
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from rackrail import LabError

from . import index, table
from .source import UnreadableError

TABLE = Path(__file__).resolve().parents[2] / "plugins/plugin_utils/data/vllm_releases.yml"


def generate() -> str:
    wheels = index.wheels()
    if not wheels:
        raise UnreadableError("the package index has no vLLM wheels")
    # Syntax trees have no cycles, and scanning them for some takes longer than parsing.
    with ProcessPoolExecutor(initializer=gc.disable) as pool:
        facts = pool.map(table.read, pool.map(index.unpacked, wheels))
        return table.render({wheel.version: each for wheel, each in zip(wheels, facts, strict=True)})


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m tools.vllm_releases", description=__doc__)
    parser.add_argument("--check", action="store_true", help="write nothing; show a diff and exit 1 if it would change")
    check = parser.parse_args().check
    try:
        new = generate()
    except (OSError, LabError, UnreadableError) as error:
        print(f"error: {error}", file=sys.stderr)
        return 2
    if not check:
        TABLE.write_text(new, "utf-8")
        return 0
    old = TABLE.read_text("utf-8") if TABLE.exists() else ""
    sys.stdout.writelines(difflib.unified_diff(old.splitlines(True), new.splitlines(True), TABLE.name, "generated"))
    return int(old != new)


if __name__ == "__main__":
    sys.exit(main())
