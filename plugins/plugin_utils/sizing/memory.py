"""Where a GPU's memory goes under a layout, and whether that is enough."""

import dataclasses
import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import cast

from ..contracts.plan import MemoryFigures
from ..engines.ranks import Layout
from ..hardware.gpus import GIB
from . import companions
from .cases import Case, Finding, stages
from .kv_cache import CacheCost, Request, cache_cost, number_bytes, unpacking_bytes
from .layers import Layer
from .overhead import Overhead, overhead_of
from .shapes import Shape
from .weights import loaded_format, weights_by_stage, weights_from_files

RULE = "memory"

_NEWEST_LOGGED = (0, 33, 99)
# A useful KV cache holds this many requests of this length. Pooling frees a request's cache once it has been read.
_USEFUL_REQUESTS, _USEFUL_POOLED, _USEFUL_LENGTH = 16, 4, 4096
# Where a request's cost is unknown, a useful cache is this fraction of the weights.
_USEFUL_FRACTION = 0.25
# Files can hold draft layers and towers that are never loaded, so only this fraction of them is sure to be.
_SURELY_LOADED = 0.95


@dataclass(frozen=True)
class Estimate:
    """Bytes on one GPU, each for the pipeline stage where it is worst. What cannot be known is None.

    `weights` include a draft model and adapters. `useful_bytes` is the KV cache for a useful number of requests.
    """

    total: float | None
    budget: float | None
    weights: float | None
    overhead: Overhead
    kv_memory: float | None
    max_model_len: int | None
    kv_bytes_per_token: int | None = None
    kv_tokens: int | None = None
    request_bytes: float | None = None
    useful_bytes: float | None = None
    concurrency: float | None = None

    @property
    def lacks_a_request(self) -> bool:
        """With the usual overhead, not even one request of full length fits."""
        if self.concurrency is not None:
            return self.concurrency < 1
        return self.kv_memory is not None and self.kv_memory <= 0

    @property
    def has_useful_cache(self) -> bool:
        if self.kv_memory is None or self.weights is None:
            return False
        return self.kv_memory >= (_USEFUL_FRACTION * self.weights if self.useful_bytes is None else self.useful_bytes)

    def summary(self) -> MemoryFigures:
        def gib(size: float | None) -> float | None:
            return None if size is None else round(size / GIB, 2)

        needs_no_cache = self.useful_bytes == 0
        cache = None if self.kv_memory is None else 0 if needs_no_cache else max(self.kv_memory, 0)
        return {
            "memory_gib": gib(self.total),
            "budget_gib": gib(self.budget),
            "weights_gib": gib(self.weights),
            "overhead_gib": gib(self.overhead.usual),
            "kv_gib": gib(cache),
            "kv_bytes_per_token": self.kv_bytes_per_token,
            "kv_tokens": self.kv_tokens,
            "max_model_len": self.max_model_len,
            "concurrency": None if self.concurrency is None else round(self.concurrency, 2),
        }


UNKNOWN = cast("MemoryFigures", dict.fromkeys(MemoryFigures.__annotations__))


def estimate(case: Case, layout: Layout) -> Estimate | None:
    """None if neither the model's shape nor the size of its files is known."""
    workload, shape, length = case.workload, case.shape, case.max_model_len
    weights = _loaded_by_stage(case, layout)
    if shape is None and not weights:
        return None
    total = case.gpu.memory_gib * GIB if case.gpu and case.gpu.memory_gib else None
    # vLLM ignores the utilisation once it is given the cache's size.
    budget = total and total * (1 if workload.kv_cache_bytes else workload.utilization)
    overhead = overhead_of(case, layout)
    free = [workload.kv_cache_bytes or budget - overhead.usual - size for size in weights] if budget else []
    found = Estimate(total, budget, max(weights, default=None), overhead, min(free, default=None), length)
    if case.model.is_encoder:
        return dataclasses.replace(found, kv_bytes_per_token=0, request_bytes=0, useful_bytes=0)
    if shape is None or shape.unfamiliar_cache or number_bytes(case) is None:
        return found

    costs = _cache_by_stage(case, shape, layout, Request(length or 1, case.tokens_in_flight(layout)))
    rooms = [(max(room, 0), cost) for room, cost in zip(free, costs, strict=False)]
    requests = _USEFUL_POOLED if case.is_pooling else _USEFUL_REQUESTS
    typical = Request(min(length or _USEFUL_LENGTH, _USEFUL_LENGTH), math.ceil(case.batched_tokens / requests))
    at_once = [room / cost.per_request for room, cost in rooms if cost.per_request and length]
    return dataclasses.replace(
        found,
        kv_bytes_per_token=round(max(cost.per_token for cost in costs)),
        kv_tokens=min((int(room // cost.per_token) for room, cost in rooms if cost.per_token), default=None),
        request_bytes=max(cost.per_request for cost in costs) if length else None,
        useful_bytes=requests * max(cost.per_request for cost in _cache_by_stage(case, shape, layout, typical)),
        concurrency=min(at_once, default=None),
    )


def _loaded_by_stage(case: Case, layout: Layout) -> list[float]:
    """Empty if the weights are unknown."""
    if shape := case.shape:
        buffer = unpacking_bytes(case, shape, layout.tensor)
        own = zip(weights_by_stage(case, shape, layout) or (), _stage_layers(case, shape, layout), strict=False)
        sizes = [size + buffer + companions.adapter_bytes(case, shape, layout, layers) for size, layers in own]
    else:
        from_files = weights_from_files(case, layout)
        sizes = [from_files] if from_files else []
    if sizes:
        sizes[-1] += companions.draft_weights(case, layout)
    return [max(size - case.workload.offloaded_gib * GIB, 0) for size in sizes]


def _cache_by_stage(case: Case, shape: Shape, layout: Layout, request: Request) -> list[CacheCost]:
    costs = [cache_cost(case, shape, layout.tensor, layers, request) for layers in _stage_layers(case, shape, layout)]
    costs[-1] += companions.draft_cache(case, shape, layout, request)
    return costs


def _stage_layers(case: Case, shape: Shape, layout: Layout) -> list[tuple[Layer, ...]]:
    return [shape.layers[stage.start : stage.stop] for stage in stages(len(shape.layers), layout, case.workload)]


def memory_findings(case: Case, found: Estimate) -> Iterator[Finding]:
    """Refuse only what fails even with a small overhead, since real ones vary by several GiB."""
    if found.budget is None or found.total is None or found.weights is None or found.kv_memory is None:
        return
    fixed, refuses, overhead = case.workload.kv_cache_bytes, not case.overrule_memory, found.overhead
    basis = "" if fixed else f" ({found.total / GIB:.1f} GiB at utilisation {case.workload.utilization:g})"
    held = f"each GPU would hold {found.weights / GIB:.1f} GiB of weights in {found.budget / GIB:.1f} GiB{basis}"
    left, request = found.budget - found.weights, found.request_bytes or 0
    most_left = left if case.shape else found.budget - _SURELY_LOADED * found.weights
    one_request = f"one request of {found.max_model_len} tokens needs {request / GIB:.1f} GiB of KV cache"
    if most_left < overhead.least + (fixed or 0):
        cache = f" and the KV cache {fixed / GIB:.1f} GiB" if fixed else ""
        yield Finding(RULE, f"{held}, and vLLM itself needs {overhead.least / GIB:g} GiB or more{cache}", refuses)
    elif (fixed or most_left - overhead.floor) < request:
        room = f"kv-cache-memory-bytes gives {fixed / GIB:.1f} GiB" if fixed else held
        yield Finding(RULE, f"{room}, but {one_request}", refuses)
    elif left - overhead.usual < (fixed or request) + overhead.margin:
        needs = f", and {one_request}" if request else ""
        usual = f"vLLM itself usually needs {round(overhead.usual / GIB, 1):g} GiB"
        verdict = "vLLM may not start" if found.lacks_a_request else "memory is near the margin"
        yield Finding(RULE, f"{verdict}: {held}, {usual}{needs}", refuses=False)


def unknowns(case: Case, found: Estimate | None) -> str | None:
    """Why an estimate has gaps."""
    if case.shape is None or found is None:
        by_files = " Its weights are the size of its files." if found else ""
        return case.unknown and f"The model's shape is unknown: {case.unknown}.{by_files}"
    if found.weights is None and (loaded := loaded_format(case)):
        hint = " Give the model's own folder to find it out." if case.model.stored_format else ""
        return f"The size of the weights is unknown: they are {loaded}.{hint}"
    if name := case.shape.unfamiliar_cache:
        return f"The KV capacity is unknown: its config has {name}, for which there is no formula."
    if found.kv_bytes_per_token is None:
        return f"The KV capacity is unknown: there is no formula for a {case.workload.kv_cache_dtype} cache."
    if found.total is None:
        return "The KV capacity is unknown, since the size of the GPUs' memory is unknown."
    return companions.uncounted_draft(case)


def unchecked(case: Case, layout: Layout) -> list[str]:
    """The parts of this case for which the estimate has not been compared with a real log."""
    gaps = {
        "data parallelism": layout.data > 1,
        "more than one node": case.nodes > 1,
        case.gpu.name if case.gpu else "": case.gpu and case.gpu.memory_gib and not case.gpu.logged,
        "vLLM 0.34 and later": case.engine.planned_for > _NEWEST_LOGGED,
    }
    return [name for name, applies in gaps.items() if applies]
