"""Saved results, and what has become worse since one."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import cast

from rackrail.bench.figures import FORMAT, Benchmark, Point, slowest
from rackrail.errors import InputError


def read_saved(file: Path) -> Benchmark:
    try:
        saved = json.loads(file.read_text("utf-8-sig"))
        is_newer = saved["format"] > FORMAT
        is_whole = is_newer or (
            saved["points"] and all(Point.__annotations__.keys() <= point.keys() for point in saved["points"])
        )
    except (OSError, ValueError, LookupError, TypeError, AttributeError) as error:
        raise InputError(f"Cannot read {file} as a result ({error}). Name a file that --save has written.") from error
    if is_newer:
        raise InputError(f"{file} has format {saved['format']}, from a newer Rackrail. Upgrade Rackrail.")
    if not is_whole:
        raise InputError(f"{file} lacks its measurements. Name a file that --save has written.")
    return cast("Benchmark", saved)


def regressions(before: Sequence[Point], after: Sequence[Point], tolerance: float) -> list[str]:
    """The two have the same loads, in the same order."""
    found = []
    for old, new in zip(before, after, strict=True):
        where = f"At concurrency {new['concurrency']},"
        if new["sustained"] < old["sustained"] * (1 - tolerance):
            found.append(f"{where} output fell from {old['sustained']:,.0f} to {new['sustained']:,.0f} tokens/s.")
        found += [
            f"{where} the p99 of {name[:4].upper()} rose from {was:,.0f} to {slowest(new)[name]:,.0f} ms."
            for name, was in slowest(old).items()
            if was and slowest(new)[name] > was * (1 + tolerance)
        ]
    return found
