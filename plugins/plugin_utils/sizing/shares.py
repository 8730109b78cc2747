"""How much of a GPU a small model needs, so that several can share one."""

import math

from ..engines.ranks import Layout
from . import layouts
from .cases import Case


def least_utilization(case: Case, layout: Layout) -> float | None:
    """The gpu-memory-utilization from which it serves well, or None if unknown. Above 1, the GPU is too small."""
    found = layouts.judge(case, layout).estimate
    if found is None or found.total is None or found.weights is None or found.useful_bytes is None:
        return None
    cache = case.workload.kv_cache_bytes or max(found.useful_bytes, found.request_bytes or 0)
    return math.ceil(100 * (found.weights + found.overhead.usual + found.overhead.margin + cache) / found.total) / 100
