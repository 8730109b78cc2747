"""Monitoring on a node: the files and units that its settings call for, and those that are there."""

from __future__ import annotations

import inspect
import json
from pathlib import Path
from typing import Any, TypedDict

from ..base import paths, systemd
from ..base.system import digest, read_text, record_text
from . import exporter

EXPORTER, GPU_EXPORTER, PROMETHEUS = (f"rackrail-{name}.service" for name in ("exporter", "gpu-exporter", "prometheus"))
FOLDER = paths.CONFIG / "monitoring"
PROMETHEUS_FOLDER = FOLDER / "prometheus"
TARGETS = PROMETHEUS_FOLDER / "targets.json"
DATA = paths.STATE / "prometheus"
NOBODY = 65534
_PROGRAM, _SETTINGS = FOLDER / "exporter.py", FOLDER / "exporter.json"
_CONFIG, _RULES = PROMETHEUS_FOLDER / "prometheus.yml", PROMETHEUS_FOLDER / "alerts.yml"
# Each unit's files, in the order in which the `_texts` functions give them.
FILES = {
    EXPORTER: (paths.UNITS / EXPORTER, _PROGRAM, _SETTINGS),
    GPU_EXPORTER: (paths.UNITS / GPU_EXPORTER,),
    PROMETHEUS: (paths.UNITS / PROMETHEUS, _CONFIG, _RULES, TARGETS),
}
_WITH_KEYS = f"{paths.DOORS} {paths.STATE}/webui {paths.AUTHORITY.parent}"


class Exporter(TypedDict):
    """`routes` leads from a path to the addresses, with ports, whose metrics it passes on."""

    port: int
    allowed: list[str]
    devices: list[str]
    routes: dict[str, list[str]]


class GpuExporter(TypedDict):
    image: str
    options: list[str]


class ScrapeTarget(TypedDict):
    targets: list[str]
    labels: dict[str, str]


class Prometheus(TypedDict):
    image: str
    listen: str
    port: int
    retention_days: int
    alertmanagers: list[str]
    targets: list[ScrapeTarget]
    rules: dict[str, Any]


class MonitoringSpec(TypedDict):
    exporter: Exporter | None
    gpu_exporter: GpuExporter | None
    prometheus: Prometheus | None


class Installed(TypedDict):
    fingerprint: str
    runs: bool


def wanted(settings: MonitoringSpec) -> dict[str, dict[Path, str]]:
    texts = {
        EXPORTER: _exporter_texts(settings["exporter"]) if settings["exporter"] else None,
        GPU_EXPORTER: _gpu_texts(settings["gpu_exporter"]) if settings["gpu_exporter"] else None,
        PROMETHEUS: _prometheus_texts(settings["prometheus"]) if settings["prometheus"] else None,
    }
    return {unit: dict(zip(FILES[unit], contents)) for unit, contents in texts.items() if contents}


def state_of(settings: MonitoringSpec) -> dict[str, Installed]:
    """What `read_state` gives once all is as wanted."""
    return {
        unit: {"fingerprint": digest(list(texts.values())), "runs": True} for unit, texts in wanted(settings).items()
    }


def read_state() -> dict[str, Installed]:
    return {
        unit: {"fingerprint": digest(list(map(read_text, files))), "runs": systemd.is_active_and_enabled(unit)}
        for unit, files in FILES.items()
        if (paths.UNITS / unit).exists()
    }


def _container_unit(unit: str, description: str, words: list[str]) -> str:
    arguments = "\\\n  " + " \\\n  ".join(words)
    return systemd.container_unit_text(unit.removesuffix(".service"), description, arguments, "--time=60")


def _exporter_texts(settings: Exporter) -> list[str]:
    service = f"""\
ExecStart=/usr/bin/python3 -I -B {_PROGRAM} {_SETTINGS}
SyslogIdentifier=rackrail-exporter
DynamicUser=yes
# The supervisors write into folders that are root's alone.
AmbientCapabilities=CAP_DAC_READ_SEARCH
CapabilityBoundingSet=CAP_DAC_READ_SEARCH
ProtectHome=yes
# Only what is there at its start can be hidden.
ExecStartPre=+/bin/mkdir --parents --mode=700 {_WITH_KEYS}
InaccessiblePaths={_WITH_KEYS} -/etc/shadow -/etc/ssh
Restart=always
RestartSec=5"""
    online = ("After=network-online.target", "Wants=network-online.target")
    unit = systemd.unit_text("Metrics of Rackrail's services", service, *online)
    return [unit, inspect.getsource(exporter), record_text(settings)]


def _gpu_texts(settings: GpuExporter) -> list[str]:
    return [_container_unit(GPU_EXPORTER, "The GPU maker's metrics", [*settings["options"], settings["image"]])]


def _prometheus_texts(settings: Prometheus) -> list[str]:
    """JSON is YAML, and a node may have no library for the latter."""
    words = [
        f"--network=host --user={NOBODY}:{NOBODY} --cap-drop=ALL --security-opt=no-new-privileges",
        f"--volume={PROMETHEUS_FOLDER}:/etc/prometheus:ro,z --volume={DATA}:/prometheus:Z",
        f"--workdir=/prometheus --entrypoint=/bin/prometheus {settings['image']}",
        f"--config.file=/etc/prometheus/{_CONFIG.name} --web.listen-address={settings['listen']}:{settings['port']}",
        f"--storage.tsdb.path=/prometheus --storage.tsdb.retention.time={settings['retention_days']}d",
    ]
    managers = (url.split("://") for url in settings["alertmanagers"])
    config = {
        "global": {"scrape_interval": "15s", "evaluation_interval": "15s"},
        "rule_files": [_RULES.name],
        "alerting": {
            "alertmanagers": [{"scheme": scheme, "static_configs": [{"targets": [at]}]} for scheme, at in managers]
        },
        "scrape_configs": [{"job_name": "rackrail", "file_sd_configs": [{"files": [TARGETS.name]}]}],
    }
    documents = (
        json.dumps(part, indent=2, sort_keys=True) + "\n" for part in (config, settings["rules"], settings["targets"])
    )
    return [_container_unit(PROMETHEUS, "Prometheus for Rackrail", words), *documents]
