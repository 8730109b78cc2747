"""Wanted against actual, for each node's exporters and for Prometheus."""

from collections.abc import Collection, Sequence

from ....module_utils.discovery import Facts
from ....module_utils.monitoring import files
from ....module_utils.monitoring.files import MonitoringSpec, Prometheus, ScrapeTarget
from ...base.problems import listing
from ...contracts.plan import AddOns
from ...settings.cluster import Cluster, Needs
from ...topology import ports
from ...topology.nodes import Node
from ..api import Component, Context, Part, Work
from .dashboards import alert_rules
from .settings import EXPORTER_PORT, GPU_PORT, MONITORING, Monitoring
from .targets import Target, file_of, gateway_targets, gpu_exporter_for, targets_of

_NOTHING: MonitoringSpec = {"exporter": None, "gpu_exporter": None, "prometheus": None}


def _needs(cluster: Cluster, host: str, __: Facts | None) -> Needs:
    if not ((monitoring := cluster.value_of(MONITORING)) and monitoring.is_wanted):
        return Needs()
    settings, is_host = cluster.hosts[host], monitoring.host == host
    # The exporter checks its callers itself.
    public = [EXPORTER_PORT] if monitoring.scrapers else []
    if is_host and not monitoring.listen.is_loopback:
        public.append(monitoring.port)
    images = [monitoring.image] if is_host and not monitoring.file else []
    if settings.gpu and (exporter := gpu_exporter_for(settings.gpu.vendor, monitoring)):
        images.append(exporter["image"])
    watches_gpus = monitoring.gpu_exporter and settings.gpu_model != "CPU" and cluster.services_on(host)
    listened = [EXPORTER_PORT, monitoring.port] if is_host else [EXPORTER_PORT]
    return Needs(listened, public, runs_containers=is_host or bool(watches_gpus), images=images)


def _plan(context: Context) -> Part:
    cluster, facts, nodes = context.cluster, context.topology.facts, context.topology.nodes
    if (monitoring := cluster.value_of(MONITORING)) is None:
        hosts = [host for host, found in facts.items() if found["monitoring"]]
        fix = f"`{MONITORING.name}: false` removes it."
        return Part(notices=[f"Monitoring is on {listing(hosts)} but not in the inventory. {fix}"] if hosts else [])
    public = AddOns()
    if monitoring.host:
        address = cluster.url_host(monitoring.host) if monitoring.listen.is_unspecified else monitoring.listen
        public["monitoring"] = {"host": monitoring.host, "url": f"http://{address}:{monitoring.port}"}
    if facts and nodes.keys() - {*facts, *context.topology.occasion.down} and monitoring.is_wanted:
        return Part(notices=["Monitoring stays as it is, since this run leaves out some nodes."], public=public)
    targets = list(targets_of(context.services, context.topology, monitoring)) if facts and monitoring.is_wanted else []
    on_host: dict[str, list[Target]] = {}
    for target in targets:
        on_host.setdefault(target.host, []).append(target)
    scrapers = [str(network) for network in monitoring.scrapers]
    if monitoring.host:
        scrapers += nodes[monitoring.host].addresses
    work = {}
    for host, found in facts.items():
        wanted = _exporters(nodes[host], monitoring, on_host[host], scrapers) if targets else _NOTHING
        if host == monitoring.host:
            gateways = dict(context.gateway["hosts"]) if context.gateway else {}
            scraped = file_of(targets, lambda name: str(nodes[name].address))
            wanted["prometheus"] = _prometheus(
                monitoring, scraped + file_of(gateway_targets(gateways), gateways.__getitem__)
            )
        _require_free_ports(host, wanted, cluster, found)
        if files.state_of(wanted) != found["monitoring"]:
            images = [{"image": monitoring.image, "file": monitoring.file or ""}] if wanted["prometheus"] else []
            if gpu := wanted["gpu_exporter"]:
                images.append({"image": gpu["image"], "file": ""})
            pulled = [image["image"] for image in images if not image["file"]]
            work[host] = Work(True, {**wanted, "images": images}, images=pulled)
    return Part(work, public=public)


def _exporters(
    node: Node, monitoring: Monitoring, targets: Sequence[Target], scrapers: Collection[str]
) -> MonitoringSpec:
    watches_gpus = any(target.kind == "gpu" for target in targets)
    return {
        "exporter": {
            "port": EXPORTER_PORT,
            "allowed": sorted({"127.0.0.1", *scrapers}),
            "devices": node.devices,
            "routes": {target.path: target.sources for target in targets if target.sources},
        },
        "gpu_exporter": gpu_exporter_for(node.gpu_vendor, monitoring) if watches_gpus else None,
        "prometheus": None,
    }


def _prometheus(monitoring: Monitoring, targets: list[ScrapeTarget]) -> Prometheus:
    return {
        "image": monitoring.image,
        "listen": str(monitoring.listen),
        "port": monitoring.port,
        "retention_days": monitoring.retention_days,
        "alertmanagers": list(monitoring.alertmanagers),
        "targets": targets,
        "rules": alert_rules(),
    }


def _require_free_ports(host: str, wanted: MonitoringSpec, cluster: Cluster, facts: Facts) -> None:
    listeners = {
        files.EXPORTER: EXPORTER_PORT if wanted["exporter"] else None,
        files.GPU_EXPORTER: GPU_PORT if wanted["gpu_exporter"] else None,
        files.PROMETHEUS: wanted["prometheus"]["port"] if wanted["prometheus"] else None,
    }
    for unit, port in listeners.items():
        setting = "port" if unit == files.PROMETHEUS else ""
        if port:
            ports.require_unclaimed(cluster, host, port, "monitoring", setting)
        if port and unit not in facts["monitoring"]:
            ports.require_unused(host, facts, port, setting)


COMPONENT = Component(
    name="monitoring", phase="addons", tags=["monitoring"], section=MONITORING, needs=_needs, plan=_plan
)
