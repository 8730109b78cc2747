"""How an engine divides a GPU's memory, by the plan's estimate or by its own account."""

from __future__ import annotations

from typing import TypedDict


class Capacity(TypedDict):
    """The sizes are for one GPU, and the rest for one data-parallel rank. `concurrency` counts full-length requests."""

    weights_gib: float | None
    kv_gib: float | None
    kv_tokens: int | None
    concurrency: float | None


class Estimated(TypedDict, total=False):
    """A part of brief.json. In the spec, a better estimate would restart the service."""

    estimate: Capacity
