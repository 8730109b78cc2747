"""The fewest GPUs, and then the fewest nodes, on which one replica serves well."""

import dataclasses
from collections.abc import Sequence
from typing import NamedTuple

from . import layouts
from .cases import Case
from .layouts import Verdict

# A node has internal ports for 12 replicas, and other services need some.
MOST_ON_A_NODE = 8
_MOST_NODES = 64


class Size(NamedTuple):
    nodes: int
    gpus_per_node: int

    @property
    def gpus(self) -> int:
        return self.nodes * self.gpus_per_node


def gpu_counts(most: int) -> list[int]:
    """The numbers of a node's GPUs that a replica may have. Models' heads and widths divide by powers of two."""
    counts = {most, *(2**power for power in range(most.bit_length()))}
    return sorted(count for count in counts if most // count <= MOST_ON_A_NODE)


def works(case: Case, size: Size, goal: str) -> bool:
    return _best(case, size, goal).layout_works


def smallest(case: Case, counts: Sequence[int], most_nodes: int, goal: str) -> Size | None:
    """None if the model's memory cannot be judged, or if it fits on none of these.

    Crossing nodes costs latency and doubles what can fail, so one node is taken wherever it is not short of memory.
    """
    working: dict[Size, Verdict] = {}
    sizes = [Size(1, count) for count in counts]
    sizes += (Size(nodes, counts[-1]) for nodes in range(2, min(most_nodes, _MOST_NODES) + 1))
    for size in sizes:
        verdict = _best(case, size, goal)
        if not verdict.estimate or verdict.estimate.weights is None or verdict.estimate.budget is None:
            return None
        if verdict.layout_works:
            if verdict.serves_well or (size == Size(1, counts[-1]) and not verdict.is_tight):
                return size
            working[size] = verdict
    return next((size for size, verdict in working.items() if not verdict.is_tight), next(reversed(working), None))


def _best(case: Case, size: Size, goal: str) -> Verdict:
    return layouts.choose(dataclasses.replace(case, nodes=size.nodes, gpus_per_node=size.gpus_per_node), goal)
