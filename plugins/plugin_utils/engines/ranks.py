"""Parallel layouts, and which node holds which ranks."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from ..base import parsers
from ..base.parsers import read_settings, setting
from ..base.problems import refusal
from ..contracts.plan import LayoutPlan

# A size that takes whatever GPUs the other two leave.
AUTO = 0


def _size(raw: Any) -> int:
    return AUTO if raw == "auto" else parsers.integer(1, 65536)(raw)


@dataclass(frozen=True)
class Layout:
    tensor: int = setting(_size, 1)
    pipeline: int = setting(_size, 1)
    data: int = setting(_size, 1)
    expert: bool = setting(parsers.boolean, False)

    @property
    def gpus(self) -> int:
        """0 while one size is `auto`."""
        return self.tensor * self.pipeline * self.data

    @property
    def expert_shards(self) -> int:
        """The GPUs over which the experts are spread, with expert parallelism or without."""
        return self.tensor * self.data

    @property
    def sizes(self) -> dict[str, int]:
        return {"tensor": self.tensor, "pipeline": self.pipeline, "data": self.data}

    def summary(self) -> LayoutPlan:
        return {"tensor": self.tensor, "pipeline": self.pipeline, "data": self.data, "expert": self.expert}

    def filled(self, gpus: int) -> Layout:
        rest = max(gpus // math.prod(filter(None, self.sizes.values())), 1)
        return Layout(self.tensor or rest, self.pipeline or rest, self.data or rest, self.expert)

    def __str__(self) -> str:
        parts = [f"{name}: {size or 'auto'}" for name, size in self.sizes.items() if size != 1] or ["tensor: 1"]
        return "{" + ", ".join(parts + (["expert: true"] if self.expert else [])) + "}"


def read_layout(raw: Any) -> Layout:
    layout = read_settings(Layout, raw)
    if list(layout.sizes.values()).count(AUTO) > 1:
        raise refusal("only one size can be auto", "Give the others, or write layout: auto.")
    return layout


@dataclass(frozen=True)
class NodeRanks:
    """`ranks` has one entry for each GPU; `data_ranks` are the copies of the model that those GPUs serve."""

    host: str
    node_rank: int
    ranks: list[int]
    data_ranks: list[int]


def automatic_layout(nodes: int, gpus_per_node: int) -> Layout:
    """Tensor parallelism needs the fast links inside a node; a pipeline does not."""
    return Layout(tensor=gpus_per_node, pipeline=nodes)


def misfit(layout: Layout, nodes: int, gpus_per_node: int) -> str | None:
    """Why the layout cannot be laid over these GPUs. One that can has equal ranks on every node, as --nnodes needs."""
    total, copy_size = nodes * gpus_per_node, layout.tensor * layout.pipeline
    if layout.gpus != total:
        have = f"{nodes} nodes of {gpus_per_node} have {total}" if nodes > 1 else f"the node has {total}"
        return f"{layout} takes {layout.gpus} GPUs, but {have}"
    if layout.data > 1 and gpus_per_node % copy_size and copy_size % gpus_per_node:
        return (
            f"a data-parallel rank of {copy_size} GPUs must lie within one node of {gpus_per_node}, or fill whole nodes"
        )
    return None


def assign_ranks(hosts: Sequence[str], layout: Layout, gpus_per_node: int) -> list[NodeRanks]:
    """Fill the hosts in the order given, the head first."""
    total = len(hosts) * gpus_per_node
    layout = layout.filled(total)
    if fault := misfit(layout, len(hosts), gpus_per_node):
        working = (automatic_layout(len(hosts), gpus_per_node), Layout(data=total, expert=layout.expert))
        raise refusal(fault, f"These use your {total} GPUs: {', '.join(dict.fromkeys(map(str, working)))}.")
    assigned, copy_size = [], layout.tensor * layout.pipeline
    for node_rank, host in enumerate(hosts):
        ranks = list(range(node_rank * gpus_per_node, (node_rank + 1) * gpus_per_node))
        assigned.append(NodeRanks(host, node_rank, ranks, sorted({rank // copy_size for rank in ranks})))
    return assigned
