"""All that the planner knows of a node: its hardware, and the actual state of what Rackrail manages."""

from __future__ import annotations

import socket
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any, TypedDict

from . import (
    firewall,
    hosts_file,
    paths,
    perftest_build,
    rails,
    rdma,
    releases,
    roce,
    site_firewalls,
)
from .answers import first_certificate
from .depot import unpacked
from .door import front_door
from .engines import Docker, EngineState, read_docker, read_image, read_venv
from .folders import Folder, read_folders
from .hardware import Hardware, read_gpu_paths, read_hardware
from .health import Health, read_health
from .host_state import HostState, read_host_state
from .model_files import ModelState, inspect_model, unread_model
from .model_hashes import Content, unread_content
from .monitoring import files as monitoring
from .network import Network, read_network, read_spare_addresses
from .nfs_client import ClientState, read_client
from .nfs_exports import ServerState, read_server
from .release_supplies import inspect_content
from .storage import Mount, while_answering
from .system import read_record, read_text
from .watchdog import unit as watchdog
from .webui import files as webui

MANAGED_FILES = (*firewall.FILES, paths.UNITS / releases.UNIT_TEMPLATE)


class Facts(TypedDict):
    hostname: str
    host: HostState
    health: Health
    rail_files: rails.Saved
    spare_addresses: dict[str, list[str]]
    network: Network
    hardware: Hardware
    gpu_paths: dict[str, list[str]]
    rdma: dict[str, rdma.Device]
    roce: roce.State
    perftest: perftest_build.State
    docker: Docker
    files: dict[str, str | None]
    hosts_files: dict[str, str]
    firewall_rules: firewall.Rules | None
    firewall_kept: bool
    site_firewalls: dict[str, site_firewalls.State]
    mounts: dict[str, Mount]
    folders: dict[str, Folder]
    nfs_client: ClientState
    nfs_server: ServerState
    engines: dict[str, EngineState | None]
    models: dict[str, ModelState]
    contents: dict[str, Content]
    membership: dict[str, Any] | None
    services: dict[str, releases.ServiceState]
    doors: dict[str, front_door.DoorState]
    authority: str | None
    watchdog_is_current: bool
    maintenance: bool
    depot: str | None
    webui: webui.State | None
    monitoring: dict[str, monitoring.UnitState]


def discover(
    *,
    images: Sequence[str],
    venvs: Sequence[str],
    models: Sequence[str],
    named: Sequence[str],
    folders: Sequence[str],
    packages: Sequence[str],
) -> Facts:
    docker = read_docker()
    mounts, found = read_folders([*folders, *models, *named, *venvs])
    silent = {path for path, folder in found.items() if folder["silence"]}
    host, hardware = read_host_state(packages), read_hardware()
    return {
        "hostname": socket.gethostname(),
        "host": host,
        "health": read_health(host["machine"]),
        "rail_files": rails.read_saved(),
        "spare_addresses": read_spare_addresses(),
        "network": read_network(),
        "hardware": hardware,
        "gpu_paths": read_gpu_paths(hardware),
        "rdma": rdma.read_devices(),
        "roce": roce.read_state(),
        "perftest": perftest_build.read_state(),
        "docker": docker,
        "files": {str(path): read_text(path) for path in MANAGED_FILES},
        "hosts_files": hosts_file.read_all(),
        "firewall_rules": firewall.loaded_rules(),
        "firewall_kept": firewall.is_kept(),
        "site_firewalls": site_firewalls.read_states(),
        "mounts": mounts,
        "folders": found,
        "nfs_client": read_client(),
        "nfs_server": read_server(),
        "engines": {
            **{image: read_image(image) if docker["running"] else None for image in images},
            **{venv: None if venv in silent else while_answering(venv, partial(read_venv, venv)) for venv in venvs},
        },
        "models": {path: unread_model() if path in silent else inspect_model(Path(path)) for path in models},
        "contents": {path: unread_content() if path in silent else inspect_content(path) for path in (*models, *named)},
        "membership": read_record(paths.MEMBERSHIP),
        "services": {name: releases.read_service(name) for name in releases.replica_names()},
        "doors": {name: front_door.read_door(name) for name in front_door.door_names()},
        "authority": first_certificate(read_text(paths.AUTHORITY) or "") or None,
        "watchdog_is_current": watchdog.is_current(),
        "maintenance": paths.MAINTENANCE.exists(),
        "depot": unpacked.read_sha256(),
        "webui": webui.read_state(),
        "monitoring": monitoring.read_state(),
    }
