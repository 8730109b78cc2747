"""What there is to scrape. All of it goes through each node's exporter, so that the engines' ports stay closed."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

from ....module_utils.base.names import role_of, service_of
from ....module_utils.contracts.door import ROUTER_METRICS_OFFSET, ROUTER_PORTS, router_address
from ....module_utils.monitoring.files import GpuExporter
from ...base.tables import table
from ...serving.node_group import Port
from ...topology.build import Arrangement
from .settings import EXPORTER_PORT, GPU_PORT, Monitoring


@dataclass(frozen=True)
class Target:
    """`sources` are the addresses, with ports, that the exporter asks."""

    kind: str
    host: str
    path: str
    sources: list[str] = field(default_factory=list)
    labels: Mapping[str, str] = field(default_factory=dict)


def gpu_exporter_for(vendor: str | None, monitoring: Monitoring) -> GpuExporter | None:
    if not (monitoring.gpu_exporter and (known := table("monitoring")["gpu_exporters"].get(vendor))):
        return None
    image = monitoring.gpu_exporter if isinstance(monitoring.gpu_exporter, str) else known["image"]
    return {"image": image, "options": [f"--publish=127.0.0.1:{GPU_PORT}:{known['port']}", *known["options"]]}


def targets_of(plan: Mapping[str, Any], arranged: Arrangement, monitoring: Monitoring) -> Iterator[Target]:
    busy = {host for placed in arranged.placements.values() for host in placed.hosts}
    for host, node in arranged.nodes.items():
        yield Target("node", host, "/metrics")
        if host in busy and gpu_exporter_for(node.gpu_vendor, monitoring):
            yield Target("gpu", host, "/metrics/gpu", [f"127.0.0.1:{GPU_PORT}"])
    for replica, placed in arranged.placements.items():
        name, role = service_of(replica), role_of(replica)
        labels = {"service": name, "replica": replica, **({"pool": role} if role else {})}
        service = plan["services"].get(name)
        executor = (service["pools"][role] if role else service)["executor"] if service else None
        # Under Ray Serve the engine's metrics are among Ray's.
        if executor in ("native", "ray"):
            source = f"{arranged.nodes[placed.head].address}:{placed.first_port + Port.ENGINE}"
            yield Target("engine", placed.head, f"/metrics/engine/{replica}", [source], labels)
        for host in placed.hosts if executor != "native" else ():
            source = f"{arranged.nodes[host].address}:{placed.first_port + Port.RAY_METRICS}"
            yield Target("ray", host, f"/metrics/ray/{replica}", [source], labels)
    for name, service in plan["services"].items():
        sources = [f"{router_address(name)}:{port + ROUTER_METRICS_OFFSET}" for port in ROUTER_PORTS]
        for host in service["doors"] if service["router"] else ():
            yield Target("router", host, f"/metrics/router/{name}", sources, {"service": name})


def file_of(targets: Iterable[Target], address_of: Callable[[str], str]) -> list[dict[str, Any]]:
    """For Prometheus's file_sd_configs."""
    return [
        {
            "targets": [f"{address_of(own.host)}:{EXPORTER_PORT}"],
            "labels": {"job": f"rackrail-{own.kind}", "__metrics_path__": own.path, "host": own.host, **own.labels},
        }
        for own in targets
    ]
