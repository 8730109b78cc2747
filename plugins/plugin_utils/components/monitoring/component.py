"""Wanted against actual, for each node's exporters and for Prometheus."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from typing import Any

from ....module_utils.discovery import Facts
from ....module_utils.monitoring import files
from ....module_utils.monitoring.files import Prometheus, Settings
from ...base.problems import listing, refusal
from ...settings.cluster import MONITORING, Cluster
from ...topology.build import Arrangement
from ...topology.nodes import Node
from .dashboards import alert_rules
from .settings import EXPORTER_PORT, GPU_PORT, Monitoring
from .targets import Target, file_of, gpu_exporter_for, targets_of

_NOTHING: Settings = {"exporter": None, "gpu_exporter": None, "prometheus": None}


def plan_monitoring(plan: dict[str, Any], cluster: Cluster, arranged: Arrangement) -> None:
    monitoring, facts, nodes = cluster.monitoring, arranged.facts, arranged.nodes
    if monitoring is None:
        if hosts := [host for host, own in facts.items() if own["monitoring"]]:
            fix = f"`{MONITORING}: false` takes it away."
            plan["notices"].append(f"Monitoring is on {listing(hosts)} but not in the inventory. {fix}")
        return
    if monitoring.host:
        address = cluster.url_host(monitoring.host) if monitoring.listen.is_unspecified else monitoring.listen
        plan["monitoring"] = {"host": monitoring.host, "url": f"http://{address}:{monitoring.port}"}
    if facts and len(facts) < len(nodes) and monitoring.is_wanted:
        plan["notices"].append("Monitoring stays as it is, since this run leaves out some nodes.")
        return
    targets = list(targets_of(plan, arranged, monitoring)) if facts and monitoring.is_wanted else []
    on_host: dict[str, list[Target]] = {}
    for target in targets:
        on_host.setdefault(target.host, []).append(target)
    scrapers = [*map(str, monitoring.scrapers), *(nodes[monitoring.host].addresses if monitoring.host else ())]
    for host, found in facts.items():
        wanted = _exporters(nodes[host], monitoring, on_host[host], scrapers) if targets else _NOTHING
        if host == monitoring.host:
            wanted["prometheus"] = _prometheus(monitoring, file_of(targets, lambda own: str(nodes[own].address)))
        _require_free_ports(host, wanted, cluster, found)
        if files.state_of(wanted) != found["monitoring"]:
            images = [{"image": monitoring.image, "file": monitoring.file or ""}] if wanted["prometheus"] else []
            images += [{"image": gpu["image"], "file": ""}] if (gpu := wanted["gpu_exporter"]) else []
            plan["work"]["hosts"][host]["monitoring"] = {**wanted, "images": images}


def monitoring_ports(host: str, cluster: Cluster) -> list[int]:
    """For the site's firewall to open. The exporter checks its callers itself."""
    if not (own := cluster.monitoring):
        return []
    return [EXPORTER_PORT] * bool(own.scrapers) + [own.port] * (own.host == host and not own.listen.is_loopback)


def _exporters(node: Node, monitoring: Monitoring, targets: Sequence[Target], scrapers: Collection[str]) -> Settings:
    return {
        "exporter": {
            "port": EXPORTER_PORT,
            "allowed": sorted({"127.0.0.1", *scrapers}),
            "devices": node.devices,
            "routes": {own.path: own.sources for own in targets if own.sources},
        },
        "gpu_exporter": gpu_exporter_for(node.gpu_vendor, monitoring)
        if any(own.kind == "gpu" for own in targets)
        else None,
        "prometheus": None,
    }


def _prometheus(monitoring: Monitoring, targets: list[dict[str, Any]]) -> Prometheus:
    return {
        "image": monitoring.image,
        "listen": str(monitoring.listen),
        "port": monitoring.port,
        "retention_days": monitoring.retention_days,
        "alertmanagers": list(monitoring.alertmanagers),
        "targets": targets,
        "rules": alert_rules(),
    }


def _require_free_ports(host: str, wanted: Settings, cluster: Cluster, facts: Facts) -> None:
    ports = {
        files.EXPORTER: wanted["exporter"] and EXPORTER_PORT,
        files.GPU_EXPORTER: wanted["gpu_exporter"] and GPU_PORT,
        files.PROMETHEUS: wanted["prometheus"] and wanted["prometheus"]["port"],
    }
    planned = cluster.door_ports(host)
    planned |= {cluster.webui.port} if cluster.webui and cluster.webui.host == host else set()
    for unit, port in ports.items():
        if port in planned or (port in facts["network"]["listening_ports"] and unit not in facts["monitoring"]):
            fix = "Choose another `port`." if unit == files.PROMETHEUS else "Move what has it to another."
            raise refusal(f"port {port} of {host} is taken", fix)
