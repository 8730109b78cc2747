"""What there is to scrape. All of it goes through each node's exporter, so that the engines' ports stay closed."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field

from ....module_utils.base.names import role_of, service_of
from ....module_utils.contracts.door import ROUTER_METRICS_OFFSET, ROUTER_PORTS, router_address
from ....module_utils.contracts.gateway import METRICS_PORT
from ....module_utils.monitoring.files import GpuExporter, ScrapeTarget
from ...base.tables import table
from ...contracts.plan import ServicePlan
from ...engines.vllm.flags import HYBRID
from ...serving.node_group import PortOffset
from ...topology.build import Topology
from .settings import EXPORTER_PORT, GPU_PORT, Monitoring


@dataclass(frozen=True)
class Target:
    """`sources` are the addresses, with ports, that the exporter asks. The gateway has a `port` of its own."""

    kind: str
    host: str
    path: str
    sources: list[str] = field(default_factory=list)
    labels: Mapping[str, str] = field(default_factory=dict)
    port: int = EXPORTER_PORT


def gpu_exporter_for(vendor: str | None, monitoring: Monitoring) -> GpuExporter | None:
    if not (monitoring.gpu_exporter and (known := table("monitoring")["gpu_exporters"].get(vendor))):
        return None
    image = monitoring.gpu_exporter if isinstance(monitoring.gpu_exporter, str) else known["image"]
    return {"image": image, "options": [f"--publish=127.0.0.1:{GPU_PORT}:{known['port']}", *known["options"]]}


def targets_of(services: Mapping[str, ServicePlan], topology: Topology, monitoring: Monitoring) -> Iterator[Target]:
    busy = {host for placed in topology.placements.values() for host in placed.hosts}
    for host, node in topology.nodes.items():
        yield Target("node", host, "/metrics")
        if host in busy and gpu_exporter_for(node.gpu_vendor, monitoring):
            yield Target("gpu", host, "/metrics/gpu", [f"127.0.0.1:{GPU_PORT}"])
    for replica, placed in topology.placements.items():
        name, role = service_of(replica), role_of(replica)
        labels = {"service": name, "replica": replica, **({"pool": role} if role else {})}
        service = services.get(name)
        executor = (service["pools"][role] if role else service)["executor"] if service else None
        # Under Ray Serve the engine's metrics are among Ray's.
        if service and executor in ("native", "ray"):
            for host in placed.hosts if _is_hybrid(service, replica) else [placed.head]:
                source = f"{topology.nodes[host].address}:{placed.first_port + PortOffset.ENGINE}"
                yield Target("engine", host, f"/metrics/engine/{replica}", [source], labels)
        if executor == "native":
            continue
        for host in placed.hosts:
            source = f"{topology.nodes[host].address}:{placed.first_port + PortOffset.RAY_METRICS}"
            yield Target("ray", host, f"/metrics/ray/{replica}", [source], labels)
    for name, service in services.items():
        sources = [f"{router_address(name)}:{port + ROUTER_METRICS_OFFSET}" for port in ROUTER_PORTS]
        if service["router"]:
            yield from (
                Target("router", host, f"/metrics/router/{name}", sources, {"service": name})
                for host in service["doors"]
            )


def gateway_targets(hosts: Iterable[str]) -> list[Target]:
    return [Target("gateway", host, "/metrics", port=METRICS_PORT) for host in hosts]


def _is_hybrid(service: ServicePlan, replica: str) -> bool:
    """Each node then has an API server, with the metrics of its own ranks."""
    nodes = (node for planned in service["replicas"] if planned["name"] == replica for node in planned["nodes"])
    return any(f"--{HYBRID}" in node["argv"] for node in nodes)


def file_of(targets: Iterable[Target], address_of: Callable[[str], str]) -> list[ScrapeTarget]:
    """For Prometheus's file_sd_configs."""
    return [
        {
            "targets": [f"{address_of(target.host)}:{target.port}"],
            "labels": {
                "job": f"rackrail-{target.kind}",
                "__metrics_path__": target.path,
                "host": target.host,
                **target.labels,
            },
        }
        for target in targets
    ]
