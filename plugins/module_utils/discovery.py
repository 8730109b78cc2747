"""All that the planner knows of a node: its hardware, and the actual state of what Rackrail manages."""

from __future__ import annotations

import socket
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import TypedDict

from .base import paths
from .base.system import read_stored, read_text
from .contracts.gateway import GatewayState
from .contracts.maintenance import Maintenance
from .contracts.membership import StoredMap
from .contracts.roster import RosterState
from .door import front_door
from .engine.builds import Docker, EngineState, read_docker, read_image, read_venv
from .engine.client import first_certificate
from .firewall import nftables, site_firewalls
from .gateway import files as gateway
from .hardware import rdma
from .hardware.gpus import Hardware, read_gpu_paths, read_hardware
from .hardware.health import Health, read_health
from .models.hashes import Content, unread_content
from .models.integrity import ModelState, inspect_model, unread_model
from .monitoring import files as monitoring
from .network import hosts_file, rails, roce
from .network.links import Network, read_network, read_spare_addresses
from .roster import standing
from .service import faults, maintenance, releases
from .service.release_artifacts import inspect_content
from .software import depot_cache, perftest_build
from .software.host_state import HostState, read_host_state
from .storage.folders import Folder, read_folders
from .storage.mounts import Mount, while_answering
from .storage.nfs_client import ClientState, read_client
from .storage.nfs_exports import ServerState, read_server
from .watchdog import unit as watchdog
from .webui import files as webui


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
    roce: roce.RoceState
    perftest: perftest_build.PerftestState
    docker: Docker
    files: dict[str, str | None]
    hosts_files: dict[str, str]
    firewall_rules: nftables.Rules | None
    firewall_kept: bool
    site_firewalls: dict[str, site_firewalls.SiteFirewallState]
    mounts: dict[str, Mount]
    folders: dict[str, Folder]
    nfs_client: ClientState
    nfs_server: ServerState
    engines: dict[str, EngineState | None]
    models: dict[str, ModelState]
    contents: dict[str, Content]
    membership: StoredMap | None
    services: dict[str, releases.ServiceState]
    settings: dict[str, dict[str, str]]
    doors: dict[str, front_door.DoorState]
    gateway: GatewayState | None
    authority: str | None
    watchdog_is_current: bool
    roster: RosterState
    faults: list[faults.Fault]
    needs_a_spare: bool
    is_being_upgraded: bool
    maintenance: bool
    maintenance_record: Maintenance | None
    depot: str | None
    webui: webui.WebUiState | None
    monitoring: dict[str, monitoring.Installed]


def discover(
    *,
    images: Sequence[str],
    venvs: Sequence[str],
    models: Sequence[str],
    named: Sequence[str],
    folders: Sequence[str],
    packages: Sequence[str],
    files: Sequence[str],
    settings: Sequence[str],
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
        "files": {path: read_text(Path(path)) for path in (str(releases.UNIT_FILE), *files)},
        "hosts_files": hosts_file.read_all(),
        "firewall_rules": nftables.loaded_rules(),
        "firewall_kept": nftables.is_kept(),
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
        "membership": read_stored(paths.MEMBERSHIP, StoredMap),
        "services": {name: releases.read_service(name) for name in releases.replica_names()},
        "settings": {name: releases.read_settings(name, settings) for name in releases.replica_names()},
        "doors": {name: front_door.read_door(name) for name in front_door.door_names()},
        "gateway": gateway.read_state(),
        "authority": first_certificate(read_text(paths.AUTHORITY) or "") or None,
        "watchdog_is_current": watchdog.is_current(),
        "roster": standing.read_state(),
        "faults": faults.unacknowledged(faults.read()),
        "needs_a_spare": faults.needs_a_spare(),
        "is_being_upgraded": paths.UPGRADE.exists(),
        "maintenance": paths.MAINTENANCE.exists(),
        "maintenance_record": maintenance.read(),
        "depot": depot_cache.read_sha256(),
        "webui": webui.read_state(),
        "monitoring": monitoring.read_state(),
    }
