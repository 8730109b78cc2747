"""What each node of a replica runs: vLLM's argv and its environment."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from ...module_utils.base.names import service_of
from ..base import flags
from ..engines.ranks import Layout, NodeRanks
from ..engines.vllm import kv_transfer
from ..engines.vllm.arguments import Spelt
from ..engines.vllm.capabilities import Dialect
from ..sizing.fit import Fit
from .network_env import uses_mori
from .node_group import Group, Port, group_environment

# The router of prefill and decode has an engine render each prompt into tokens, and else goes by load alone.
# Other engines have the flag too, since taking it from those that are running would restart them.
_RENDERS = "enable-scale-out"


@dataclass(frozen=True, kw_only=True)
class Launch(Group):
    """One replica of one service."""

    model_path: str
    engine: Dialect
    spelt: Spelt
    fit: Fit
    ranks: list[NodeRanks]

    @property
    def layout(self) -> Layout:
        return self.fit.verdict.layout

    @property
    def served_name(self) -> str:
        return self.service.served_name or service_of(self.name)

    @property
    def under_serve(self) -> bool:
        return self.executor == "ray_serve"


def vllm_argv(launch: Launch, node: NodeRanks) -> list[str] | None:
    """None for a Ray worker, on which the head starts what it needs."""
    is_head, layout = node.node_rank == 0, launch.layout
    if launch.on_ray and not is_head:
        return None
    own: dict[str, Any] = {"served-model-name": launch.served_name}
    own |= {"host": launch.head_address, "port": launch.port(Port.ENGINE)} if is_head else {"headless": True}
    own |= {f"{kind}-parallel-size": size for kind, size in layout.sizes.items() if size > 1}
    own |= {"enable-expert-parallel": layout.expert or None, **_spanning_flags(launch, node)}
    given = dict(launch.spelt.args)
    if is_head and _RENDERS in launch.engine.flags and _RENDERS not in launch.service.args and not launch.under_serve:
        own[_RENDERS] = True
    if launch.role and launch.connector:
        host, extra = launch.nodes[node.host], _connector_ports(launch)
        config = given.get(kv_transfer.FLAG)
        given[kv_transfer.FLAG] = kv_transfer.transfer_config(launch.role, launch.connector, host, extra, config)
    if not is_head:
        # vLLM refuses it beside --headless.
        given.pop("api-server-count", None)
    words = flags.to_argv(given, launch.engine.flags, hide_as=flags.VLLM_PREFIX)
    return ["vllm", "serve", launch.model_path, *flags.to_argv(own), *words]


def _connector_ports(launch: Launch) -> dict[str, str]:
    if launch.connector != "moriio":
        return {}
    address, __, port = str(launch.discovery).partition(":")
    offsets = {"http_port": Port.ENGINE, "handshake_port": Port.KV_HANDSHAKE, "notify_port": Port.KV_NOTIFY}
    return {
        "proxy_ip": address,
        "proxy_ping_port": port,
        **{key: str(launch.port(own)) for key, own in offsets.items()},
    }


def _spanning_flags(launch: Launch, node: NodeRanks) -> dict[str, Any]:
    placement = launch.placement
    if launch.on_ray:
        return {"distributed-executor-backend": "ray"}
    own: dict[str, Any] = {"distributed-executor-backend": "mp"} if launch.layout.gpus > 1 else {}
    if len(placement.hosts) == 1:
        return own
    if launch.layout.data > 1:
        return own | {
            "data-parallel-size-local": len(node.data_ranks),
            # On the head, even a start rank of 0 would turn on hybrid load balancing.
            "data-parallel-start-rank": node.data_ranks[0] or None,
            "data-parallel-address": launch.head_address,
            "data-parallel-rpc-port": launch.port(Port.DATA_PARALLEL),
        }
    return own | {
        "nnodes": len(placement.hosts),
        "node-rank": node.node_rank,
        "master-addr": launch.head_address,
        "master-port": launch.port(Port.MASTER),
    }


def environment(launch: Launch, host: str) -> dict[str, str]:
    own: dict[str, str | None] = {"HF_HUB_OFFLINE": "1"}
    if launch.connector == "nixl":
        own |= kv_transfer.nixl_variables(launch.nodes[host], launch.port(Port.KV_HANDSHAKE))
    with_mori = uses_mori(launch.spelt.all2all) or launch.connector == "moriio"
    return group_environment(launch, host, {**own, **launch.spelt.env}, with_mori=with_mori)
