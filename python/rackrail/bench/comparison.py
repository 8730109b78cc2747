"""Saved results, and what has become worse since one."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import cast

from ansible_collections.rackrail.vllm.plugins.module_utils.contracts.release import GENERATE, Task
from rackrail.bench.figures import FORMAT, LATENCIES, Benchmark, Point, slowest
from rackrail.bench.loads import WORKLOADS
from rackrail.bench.words import figure
from rackrail.errors import InputError


def read_saved(file: Path) -> Benchmark:
    try:
        saved = json.loads(file.read_text("utf-8-sig"))
        is_newer = saved["format"] > FORMAT
        is_whole = is_newer or _is_whole(saved["points"], saved.setdefault("task", GENERATE))
    except (OSError, ValueError, LookupError, TypeError, AttributeError) as error:
        raise InputError(f"Cannot read {file} as a result ({error}). Name a file that --save has written.") from error
    if is_newer:
        raise InputError(f"{file} has format {saved['format']}, from a newer Rackrail. Upgrade Rackrail.")
    if not is_whole:
        raise InputError(f"{file} lacks its measurements. Name a file that --save has written.")
    return cast("Benchmark", saved)


def _is_whole(points: Sequence[Point], task: Task) -> bool:
    fields = {*Point.__required_keys__, *WORKLOADS[task].sizes, *WORKLOADS[task].latencies}
    return bool(points) and all(fields <= point.keys() for point in points)


def regressions(before: Sequence[Point], after: Sequence[Point], tolerance: float, task: Task) -> list[str]:
    """The two have the same loads, in the same order."""
    found = []
    for old, new in zip(before, after, strict=True):
        where = f"At concurrency {new['concurrency']},"
        if new["sustained"] < old["sustained"] * (1 - tolerance):
            rates = f"from {figure(old['sustained'])} to {figure(new['sustained'])} {WORKLOADS[task].unit}"
            found.append(f"{where} output fell {rates}.")
        found += [
            f"{where} the p99 of {LATENCIES[name]} rose from {figure(was)} to {figure(slowest(new)[name])} ms."
            for name, was in slowest(old).items()
            if was and slowest(new)[name] > was * (1 + tolerance)
        ]
    return found
