"""An AMD GPU's memory errors, XGMI links, temperature and throttling, from its folder in sysfs.

`xgmi_error` is never opened, since reading it clears it.
"""

from __future__ import annotations

import re
import struct
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

from ..base.system import read_line

# A link that is disabled by design, or that a guest may not see, is neither.
_LINK_DOWN, _LINK_UP = 0, 1
# By the revision of gpu_metrics: the offsets of the five throttling counters, and of the eight links' states.
_FIXED_LAYOUTS = {6: (36, None), 7: (44, 264), 8: (44, 264)}
_SELF_DESCRIBING = 9
# The ids of that revision's fields, and the struct code of each of its types.
_FIRST_THROTTLER, _LINK_STATUS = 10, 31
_TYPES = "BbHhIiQq"
# In the counters' order. Running at the power limit is what a busy GPU does, so that one has no name.
_THROTTLERS = ("an alarm from its board", None, "the heat of its chip", "the heat of its regulators", "hot memory")


class Metrics(NamedTuple):
    """`throttled` has counters that rise for as long as each cause lasts."""

    throttled: Mapping[str, int]
    links_up: list[int] | None
    links_down: list[int] | None


def read_error_counts(folder: Path) -> dict[str, int] | None:
    """The sums of `ue` (uncorrected) and `ce` (corrected) over all blocks. None where RAS is off, as in most guests."""
    # With ACA, a block has both files, and they show the same errors.
    files = list(folder.glob("ras/*_err_count")) or list(folder.glob("ras/aca_*"))
    counts = [pair for file in files for pair in re.findall(r"\b(ue|ce): (\d+)", read_line(file) or "")]
    sums = {kind: sum(int(count) for name, count in counts if name == kind) for kind in ("ue", "ce")}
    return sums if counts else None


def read_bad_pages(folder: Path) -> list[str]:
    """Each one's flag: R for retired, P for pending, and F for one that could not be retired."""
    return re.findall(r": ([RPF])$", read_line(folder / "ras/gpu_vram_bad_pages") or "", re.MULTILINE)


def read_temperatures(folder: Path) -> tuple[int | None, int | None]:
    """In degrees Celsius: the hottest sensor, and how far the nearest is below its own critical limit."""
    readings, margins = [], []
    for sensor in folder.glob("hwmon/hwmon*/temp*_input"):
        now, limit = (read_line(sensor.with_name(sensor.name.replace("input", end))) or "" for end in ("input", "crit"))
        if now.isdigit():
            readings.append(int(now) // 1000)
            margins += [(int(limit) - int(now)) // 1000] if limit.isdigit() and int(limit) else []
    return max(readings, default=None), min(margins, default=None)


def read_metrics(folder: Path) -> Metrics:
    try:
        counters, links = _fields((folder / "gpu_metrics").read_bytes())
    except (OSError, struct.error, LookupError):
        counters, links = (), ()
    up, down = ([number for number, state in enumerate(links) if state == meant] for meant in (_LINK_UP, _LINK_DOWN))
    throttled = {cause: count for cause, count in zip(_THROTTLERS, counters) if cause}
    return Metrics(throttled, up if up or down else None, down if up or down else None)


def _fields(table: bytes) -> tuple[tuple[int, ...], tuple[int, ...]]:
    __, family, revision = struct.unpack_from("<HBB", table)
    if family != 1:
        return (), ()
    if revision != _SELF_DESCRIBING:
        throttlers, links = _FIXED_LAYOUTS[revision]
        return struct.unpack_from("<5I", table, throttlers), struct.unpack_from("<8H", table, links) if links else ()
    fields, offset = {}, 8
    for __ in range(struct.unpack_from("<i", table, 4)[0]):
        (tag,) = struct.unpack_from("<Q", table, offset)
        values = struct.Struct(f"<{tag & 0x3FF}{_TYPES[tag >> 20 & 0xF]}")
        fields[tag >> 10 & 0x3FF] = values.unpack_from(table, offset + 8)
        offset += 8 + values.size
    counters = tuple(fields.get(_FIRST_THROTTLER + number, (0,))[0] for number in range(len(_THROTTLERS)))
    return counters, fields.get(_LINK_STATUS, ())
