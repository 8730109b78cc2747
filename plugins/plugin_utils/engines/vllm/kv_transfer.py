"""What a prefill or decode engine is told, so that the KV cache gets from one to the other."""

from collections.abc import Mapping
from typing import TypedDict

from ...base.argv import Flags, fields_in
from ...base.problems import refusal
from ..ranks import Layout
from .capabilities import Capabilities

FLAG = "kv-transfer-config"
# vLLM's name for each, and the version that introduced it.
CONNECTORS = {"moriio": ("MoRIIOConnector", (0, 14)), "nixl": ("NixlConnector", (0, 9))}
_ROLES = {"prefill": "kv_producer", "decode": "kv_consumer"}
# Each rank adds its number to a port.
MOST_RANKS = 300


class OtherPool(TypedDict):
    """Where MoRI-IO finds the other pool's ranks. The router names only its head."""

    remote_hosts: list[str]
    remote_dp_size_local: int


def connector_of(given: str | None, vendor: str | None) -> str:
    return given or ("moriio" if vendor == "amd" else "nixl")


def check(role: str, connector: str, engine: Capabilities, layout: Layout, vendor: str | None, args: Flags) -> None:
    name, since = CONNECTORS[connector]
    if engine.planned_for < since and not engine.profile:
        raise refusal(
            f"{engine} has no {name}", f"It was added in {since[0]}.{since[1]}. Use a newer engine.", "connector"
        )
    if connector == "moriio" and vendor not in ("amd", None):
        raise refusal("MoRI-IO runs only on AMD's GPUs", "Use nixl.", "connector")
    if connector == "nixl" and role == "decode" and layout.pipeline > 1:
        raise refusal("NIXL cannot decode in a pipeline", "Use `tensor` or `data`, or more `replicas`.", "layout")
    if layout.gpus > MOST_RANKS:
        raise refusal(f"a replica has ports for {MOST_RANKS} ranks", "Use more `replicas`.", "layout")
    given = fields_in(args.get(FLAG) or {})
    if given is None or not given.keys().isdisjoint(("kv_connector", "kv_role")):
        fix = "Use the service's `connector`. You can still give the other fields here, as a mapping."
        raise refusal("Rackrail sets the connector and the role", fix, f"args.{FLAG}")


def with_transfer_config(args: Flags, role: str, connector: str, extra: Mapping[str, object], *, on_cpu: bool) -> Flags:
    """The service's own fields are laid over ours."""
    config = {"kv_connector": CONNECTORS[connector][0], "kv_role": _ROLES[role]}
    if on_cpu:
        config["kv_buffer_device"] = "cpu"
    fields = fields_in(args.get(FLAG) or {}) or {}
    extra = {**extra, **fields.get("kv_connector_extra_config", {})}
    return {**args, FLAG: {**config, **fields, **({"kv_connector_extra_config": extra} if extra else {})}}


def moriio_config(discovery: str, engine_port: int, handshake_port: int, notify_port: int) -> dict[str, object]:
    address, __, port = discovery.partition(":")
    ports = {"http_port": engine_port, "handshake_port": handshake_port, "notify_port": notify_port}
    return {"proxy_ip": address, "proxy_ping_port": port, **{key: str(number) for key, number in ports.items()}}


def nixl_variables(address: str | None, port: int, devices: str | None) -> dict[str, str | None]:
    return {
        # The default is localhost, which the other pool cannot reach.
        "VLLM_NIXL_SIDE_CHANNEL_HOST": address,
        "VLLM_NIXL_SIDE_CHANNEL_PORT": str(port),
        "UCX_NET_DEVICES": devices,
    }
