"""Reading weights into the page cache while the old release still serves, so that the new one loads from memory."""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from ..base.system import read_text

# The rest is left for the engine that is serving.
_SHARE_OF_AVAILABLE = 0.8
_READERS = 8
_CHUNK_BYTES = 2**26


def available_memory() -> int:
    found = re.search(r"^MemAvailable:\s+(\d+) kB", read_text(Path("/proc/meminfo")) or "", re.MULTILINE)
    return 1024 * int(found[1]) if found else 0


def prefetch(files: Iterable[Path], available: int, is_cancelled: Callable[[], bool]) -> None:
    """Nothing is read unless all of it fits, since the last files would push the first out again."""
    sizes = {path: path.stat().st_size for path in files}
    if sum(sizes.values()) > _SHARE_OF_AVAILABLE * available:
        return

    def read(path: Path) -> None:
        with path.open("rb") as weights, Path(os.devnull).open("wb") as nowhere:
            while not is_cancelled() and os.sendfile(nowhere.fileno(), weights.fileno(), None, _CHUNK_BYTES):
                pass

    with ThreadPoolExecutor(_READERS) as pool:
        list(pool.map(read, sizes))
