"""`rackrail_monitoring`."""

from collections.abc import Collection
from dataclasses import dataclass
from ipaddress import IPv4Address, IPv4Network
from typing import Any

from ...base import parsers
from ...base.parsers import read_settings, setting
from ...base.problems import did_you_mean, refusal
from ...settings.cluster import Section

EXPORTER_PORT, GPU_PORT = 9470, 9471


def _network(raw: Any) -> IPv4Network:
    return parsers.subnet(raw) if "/" in parsers.text(raw) else IPv4Network(parsers.address(raw))


def _gpu_exporter(raw: Any) -> bool | str:
    return parsers.boolean(raw) if str(raw).lower() in ("true", "yes", "false", "no") else parsers.image(raw)


@dataclass(frozen=True)
class Monitoring:
    host: str | None = setting(parsers.text)
    """The node on which Prometheus runs, in a container."""
    scrapers: tuple[IPv4Network, ...] = setting(parsers.list_of(_network), ())
    """Addresses or subnets of other Prometheus servers that may read the exporters."""
    image: str = setting(parsers.image, "quay.io/prometheus/prometheus:v3.5.0")
    """Prometheus's image."""
    file: str | None = setting(parsers.absolute_path)
    """A `docker save` archive on the node, which is loaded instead of pulling the image."""
    listen: IPv4Address = setting(parsers.address, IPv4Address("127.0.0.1"))
    """The address that Prometheus listens on. Prometheus has no login, and you can reach it with `rackrail tunnel --to
    gpu01:9090`."""
    port: int = setting(parsers.integer(1024, 19999), 9090)
    """Prometheus's port."""
    retention_days: int = setting(parsers.integer(1, 3650), 15)
    """How many days Prometheus keeps its data, which is in `/var/lib/rackrail/prometheus`."""
    alertmanagers: tuple[str, ...] = setting(
        parsers.list_of(parsers.matching(r"https?://[\w.-]+:\d+", "an Alertmanager's address", "http://10.0.0.9:9093")),
        (),
    )
    """The URLs of your Alertmanagers, such as `http://10.0.0.9:9093`. Without one, alerts appear only in Prometheus."""
    gpu_exporter: bool | str = setting(_gpu_exporter, True)
    """Run AMD's device-metrics-exporter or NVIDIA's dcgm-exporter in a container. Set `false` to turn it off, or name
    another image of the same exporter."""

    @property
    def is_wanted(self) -> bool:
        return bool(self.host or self.scrapers)


def _read(raw: Any, hosts: Collection[str], __: Collection[str]) -> Monitoring:
    """`false` gives settings with no scraper, so the exporters are taken off every node."""
    if str(raw).lower() in ("false", "no"):
        return Monitoring()
    if str(raw).lower() in ("true", "yes") or not (monitoring := read_settings(Monitoring, raw)).is_wanted:
        fix = "Write {host: NODE} to run Prometheus there, or {scrapers: [ADDRESS]} for your own."
        raise refusal("nothing would read the metrics", fix)
    if monitoring.host and monitoring.host not in hosts:
        fix = did_you_mean(monitoring.host, hosts, "Name one of gpu_nodes.")
        raise refusal(f"{monitoring.host!r} is not a node", fix, "host")
    if monitoring.port in (EXPORTER_PORT, GPU_PORT):
        raise refusal(f"the exporters have ports {EXPORTER_PORT} and {GPU_PORT}", "Choose another.", "port")
    return monitoring


MONITORING = Section("rackrail_monitoring", _read)
