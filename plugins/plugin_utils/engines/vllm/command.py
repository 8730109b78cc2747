"""The `vllm serve` command of one node of a replica."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

from ...base.argv import VLLM_PREFIX, Flags, to_argv
from ..ranks import Layout, NodeRanks
from .capabilities import Capabilities
from .flags import HYBRID

# The prefill/decode router asks an engine to tokenize each prompt. Without this flag it can only route by load.
# Services without pools get the flag too, since removing it would restart those that are running.
_RENDERS = "enable-scale-out"


@dataclass(frozen=True, kw_only=True)
class Command:
    """`mentioned` are the flags that the service names, including those that it sets to null."""

    engine: Capabilities
    model_path: str
    served_names: Sequence[str]
    args: Flags
    mentioned: Collection[str]
    layout: Layout
    executor: str
    node_count: int
    head_address: str
    engine_port: int
    master_port: int
    data_parallel_port: int
    is_hybrid: bool

    def argv(self, node: NodeRanks, address: str) -> list[str] | None:
        """None for a Ray worker, on which the head starts what it needs."""
        is_head, layout = node.node_rank == 0, self.layout
        if self.executor != "native" and not is_head:
            return None
        has_api = is_head or self.is_hybrid
        planned: dict[str, object] = {"served-model-name": list(self.served_names)}
        planned |= {"host": address, "port": self.engine_port} if has_api else {"headless": True}
        planned |= {f"{kind}-parallel-size": size for kind, size in layout.sizes.items() if size > 1}
        planned |= {"enable-expert-parallel": layout.expert or None, **self._spanning_flags(node)}
        is_unset = _RENDERS in self.engine.flags and _RENDERS not in self.mentioned
        if has_api and is_unset and self.executor != "ray_serve":
            planned[_RENDERS] = True
        # vLLM refuses api-server-count beside --headless.
        left_out = {HYBRID} if has_api else {HYBRID, "api-server-count"}
        given = {name: value for name, value in self.args.items() if name not in left_out}
        words = to_argv(given, self.engine.flags, hide_as=VLLM_PREFIX)
        return ["vllm", "serve", self.model_path, *to_argv(planned), *words]

    def _spanning_flags(self, node: NodeRanks) -> Flags:
        if self.executor != "native":
            return {"distributed-executor-backend": "ray"}
        backend = {"distributed-executor-backend": "mp"} if self.layout.gpus > 1 else {}
        if self.node_count == 1:
            return backend
        meeting = {"data-parallel-address": self.head_address, "data-parallel-rpc-port": self.data_parallel_port}
        if self.layout.data >= self.node_count:
            return {
                **backend,
                "data-parallel-size-local": len(node.data_ranks),
                # On the head, even a start rank of 0 turns on hybrid load balancing.
                "data-parallel-start-rank": node.data_ranks[0] if node.node_rank or self.is_hybrid else None,
                **meeting,
                HYBRID: self.is_hybrid or None,
            }
        # A copy of the model spans nodes, and vLLM works out each node's data-parallel rank from its own.
        return {
            **backend,
            "nnodes": self.node_count,
            "node-rank": node.node_rank,
            "master-addr": self.head_address,
            "master-port": self.master_port,
            **(meeting if self.layout.data > 1 else {}),
        }


def listening_openly(argv: Sequence[str], port: int, middleware: str) -> list[str]:
    """A head's command for a platform without our front door, whose rules the middleware then applies."""
    at = argv.index("--host", 5)
    return [*argv[:at], "--host", "0.0.0.0", "--port", str(port), "--middleware", middleware, *argv[at + 4 :]]
