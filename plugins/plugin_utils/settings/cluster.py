"""The `rackrail_` settings of each host, and the checked description of the whole cluster."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass, field
from ipaddress import IPv4Address, IPv4Network
from pathlib import Path
from typing import Any

from ...module_utils.base.names import role_of, service_of
from ...module_utils.contracts.door import Secrets
from ..base import flags, parsers
from ..base.addressing import DEFAULT_SUBNET, natural_order
from ..base.parsers import read_record, setting
from ..base.problems import Problems, did_you_mean, listing, refusal
from ..components.monitoring.settings import Monitoring, read_monitoring
from ..components.webui.settings import WebUi, read_webui
from ..hardware.gpus import GpuKind, named_gpu
from ..sizing.configs import ModelConfig, read_config
from .checks import CheckSettings
from .credentials import Credentials, Folder, Inventory, read_credentials
from .fabric import FabricSettings
from .front_door import Tls, door_secrets
from .machine import MetalSettings
from .ray_cluster import RayCluster, read_endpoints
from .service import Service, engine_environment
from .tune_trial import on_trial

GROUP = "gpu_nodes"
PREFIX = "rackrail_"
SERVICES, RAY_CLUSTERS, WEBUI = "rackrail_services", "rackrail_ray_clusters", "rackrail_webui"
MONITORING, TRIAL = "rackrail_monitoring", "rackrail_trial"
# Results and playbook options, which share the prefix.
NOT_SETTINGS = ("rackrail_cluster", "rackrail_facts", "rackrail_plan", "rackrail_offline", "rackrail_only")
MOST_NODES = 4096
AUTHORITY_COPY = "authority.crt"

MatchHosts = Callable[[str], Iterable[str]]


@dataclass(frozen=True)
class HostSettings(MetalSettings, CheckSettings, FabricSettings):
    node_index: int | None = setting(parsers.integer(1, 2**24))
    """The node's host number in every rail's subnet. Default: see below."""
    adopt: tuple[str, ...] = setting(parsers.list_of(parsers.text), ())
    """Hosts that a deployment may take from [another cluster](#a-clusters-identity), whose services leave them."""
    rail_interfaces: tuple[str, ...] | None = setting(parsers.list_of(parsers.interface))
    """The backend NICs, in rail order; `[]` for none. A NIC named here is reconfigured whatever it had. Default:
    [discovered](fabric.md#finding-the-rails)."""
    rail_subnet: tuple[IPv4Network, ...] = setting(parsers.list_of(parsers.subnet), (DEFAULT_SUBNET,))
    """The first rail's subnet; each next rail takes the next of that size. Or a list, one for each rail."""
    rail_mtu: int | None = setting(parsers.integer(576, 65520))
    """Leaves room for RoCE's headers around 4096 bytes. Default: 4200; 2044 on InfiniBand."""
    rail_revert_after: int = setting(parsers.integer(10, 3600), 120)
    """Seconds after which a node that the controller cannot reach undoes a change to its rails."""
    cluster_address: IPv4Address | None = setting(parsers.address)
    """The address by which engines find each other. Default: the first rail's unless it is routed, else the management
    NIC's."""
    cluster_interface: str | None = setting(parsers.interface)
    """Picks the address by its NIC. Default: the NIC with that address."""
    gpu_count: int | None = setting(parsers.integer(1, 1024))
    """For offline plans; a node that shows another number is refused. With `cpu`, the ranks on each node. Default:
    discovered."""
    gpu_memory: float | None = setting(parsers.number(1, 4096))
    """GiB of each GPU, for offline plans with a `rackrail_gpu_model` that is not in that list. Default: discovered,
    else the model's."""
    gpu_driver: str | None = setting(parsers.matching(r"\d+(\.\d+)*", "a driver's version", "575.57.08"))
    """The version of the `amdgpu` module or of NVIDIA's driver, for offline plans. Default: discovered."""
    hosts_file: bool = setting(parsers.boolean, True)
    """Put the nodes' names on their cluster addresses in `/etc/hosts`. False undoes it."""
    firewall: bool = setting(parsers.boolean, True)
    """Close the [internal ports](operations.md#ports), and open ufw or firewalld to members. Required with Ray before
    2.52."""
    firewall_open_ports: tuple[int, ...] = setting(parsers.list_of(parsers.port), ())
    """Other programs' ports, within the closed ranges, that stay open."""
    storage_path: str = setting(parsers.absolute_path, "/srv/rackrail")
    """Models go in `models/ORG/NAME` under it, or `models/ORG/NAME@REVISION`."""
    storage_shared: bool | None = setting(parsers.boolean)
    """Whether the nodes see the same storage, so that one downloads for all. Default: true on a network file system."""
    copy_between_nodes: bool = setting(parsers.boolean, False)
    """Whether images and models are fetched once and [copied on](storage.md#without-shared-storage)."""
    nfs_source: str | None = setting(parsers.matching(r"[^\s/]+:/.*", "an NFS export", "nfs.example.com:/shared"))
    """The export to mount on `rackrail_storage_path`."""
    nfs_options: tuple[str, ...] | None = setting(
        parsers.list_of(parsers.matching(r"[\w.:=/@+-]+", "a mount option", "vers=4.2"))
    )
    """Replaces all mount options. A change takes effect when the share is next mounted. Default:
    `_netdev,nofail,x-systemd.automount,x-systemd.idle-timeout=600,vers=4.2`."""
    nfs_server: bool = setting(parsers.boolean, False)
    """Set for one host, which then exports the path in `rackrail_nfs_source`."""
    hub_token: str | None = setting(parsers.text, secret=True)
    """For gated and private models."""
    hub_env: Mapping[str, str | None] = setting(parsers.environment, {}, secret=True)
    """Variables for the download, such as `HF_ENDPOINT`."""
    engine_env: Mapping[str, str | None] = setting(engine_environment, {}, secret=True)
    """Variables for every engine on this host. They override a service's `env`."""
    ray_args: Mapping[str, Any] = setting(lambda raw: flags.read_flags(raw, flags.RAY_OWNED), {})
    """More options for `ray start` on this host, such as `{object-store-memory: 8000000000}`."""
    credentials_path: str | None = setting(parsers.absolute_path)
    """Where the controller keeps its copy of each key. A second cluster gets a folder inside it. Default:
    `credentials/` in the inventory's folder."""
    depot: str | None = setting(parsers.text)
    """The folder from `rackrail gather`, on the controller: absolute, or from the inventory's folder. Unset, the nodes'
    copy of its software is removed."""

    @property
    def gpu(self) -> GpuKind | None:
        return named_gpu(self.gpu_model, self.gpu_memory) if self.gpu_model else None


@dataclass(frozen=True)
class InventoryHost:
    """A host as Ansible has it, with its variables already templated and decrypted."""

    variables: Mapping[str, Any]
    ssh_host: str
    inventory_dir: str = "."
    inventory_file: str | None = None
    ssh_port: str | None = None


@dataclass(frozen=True)
class Cluster:
    """`endpoints` are the services and the Ray clusters. In `services`, prefill and decode stand as two pools.

    `adopt` are the hosts that may be taken from other clusters. Until `identify` has heard the nodes, `id` and
    `credentials_folder` are what the controller remembers, and `adopted` is empty.
    """

    hosts: dict[str, HostSettings]
    ssh_hosts: dict[str, str]
    services: dict[str, Service]
    service_hosts: dict[str, list[str]]
    credentials: Credentials
    credentials_folder: Folder
    model_configs: dict[str, ModelConfig]
    endpoints: dict[str, Service]
    door_hosts: dict[str, list[str]]
    door_secrets: dict[str, Secrets] = field(repr=False)
    inventory_folder: Path
    webui: WebUi | None
    monitoring: Monitoring | None
    on_trial: str | None
    names_services: bool
    adopt: tuple[str, ...]
    id: str | None
    adopted: tuple[str, ...] = ()

    @property
    def credentials_path(self) -> str:
        return str(self.credentials_folder.path)

    def pools(self, endpoint: str) -> list[str]:
        return [name for name in self.services if service_of(name) == endpoint]

    def endpoint_hosts(self, endpoint: str) -> list[str]:
        return list(dict.fromkeys(host for pool in self.pools(endpoint) for host in self.service_hosts[pool]))

    def door_ports(self, host: str) -> set[int]:
        """Those that a front door has on the host, or would take there."""
        return {own.port for name, own in self.endpoints.items() if host in self.endpoint_hosts(name)}

    def certificate_file(self, endpoint: str) -> str | None:
        tls = self.endpoints[endpoint].tls
        return tls.certificate_file(self.inventory_folder) if isinstance(tls, Tls) else None

    def services_on(self, host: str) -> dict[str, Service]:
        return {name: service for name, service in self.services.items() if host in self.service_hosts[name]}

    def model_path(self, service: str) -> str:
        return self.services[service].model_path(self.hosts[self.service_hosts[service][0]].storage_path)

    def models(self, service: str) -> dict[str, Service]:
        """By their folders on the nodes."""
        storage = self.hosts[self.service_hosts[service][0]].storage_path
        return {own.model_path(storage): own for own in self.services[service].supplies()}

    def setting_of(self, name: str) -> str:
        """Where the inventory has a service, a pool or a Ray cluster."""
        return f"{self.endpoints[service_of(name)].section}.{name}"

    def local_path(self, given: str) -> Path:
        """On the controller: beside the inventory, or else as typed."""
        beside_inventory, as_typed = self.inventory_folder / Path(given).expanduser(), Path(given)
        return as_typed if as_typed.exists() and not beside_inventory.exists() else beside_inventory

    def depot_folder(self) -> Path | None:
        given = {own.depot or None for own in self.hosts.values()}
        if len(given) > 1:
            raise refusal("this differs between the nodes", "Set it once, for all of them.", "rackrail_depot")
        return next((self.local_path(own).absolute() for own in given if own), None)

    @property
    def authority_copy(self) -> str:
        return f"{self.credentials_path}/{AUTHORITY_COPY}"

    def key_copy(self, service: str) -> str:
        return f"{self.credentials_path}/{service}.key"

    def token_copy(self, service: str) -> str:
        return f"{self.credentials_path}/{service}.ray-token"

    def url_host(self, host: str) -> str:
        name = self.ssh_hosts[host]
        return f"[{name}]" if ":" in name else name


def check_node_count(count: int) -> None:
    if not count:
        fix = "Check the path after -i, and the group's name."
        raise refusal(f"the inventory has no host in the group {GROUP}", fix)
    if count > MOST_NODES:
        fix = "Check its host ranges, or divide it into several inventories."
        raise refusal(f"the group {GROUP} has {count} hosts, and at most {MOST_NODES} can be", fix)


def read_cluster(
    inventory: Mapping[str, InventoryHost], match_hosts: MatchHosts, groups: Collection[str] = ()
) -> Cluster:
    """`match_hosts` expands one of Ansible's host patterns, and `groups` are the names of the inventory's groups."""
    check_node_count(len(inventory))
    names = sorted(inventory, key=natural_order)
    problems, hosts = Problems(), {}
    described = {
        key: inventory[names[0]].variables.get(key) for key in (SERVICES, RAY_CLUSTERS, WEBUI, MONITORING, TRIAL)
    }
    last: tuple[Mapping[str, Any], HostSettings] | None = None
    for name in names:
        variables = dict(inventory[name].variables)
        for key in [key for key, value in described.items() if variables.pop(key, None) != value]:
            fix = "Set it once, for all nodes. A service's `hosts` and rackrail_engine_env give what differs."
            problems.add(f"this differs from that of {names[0]}", fix, key, name)
        with problems.collect(host=name):
            if not last or last[0] != variables:
                last = variables, read_record(HostSettings, variables, PREFIX)
            hosts[name] = last[1]

    endpoints: dict[str, Service] = {}
    with problems.collect():
        endpoints = read_endpoints(described[SERVICES], described[RAY_CLUSTERS])
    with problems.collect(WEBUI):
        webui = _checked_webui(described[WEBUI], names, endpoints)
    with problems.collect(MONITORING):
        monitoring = read_monitoring(described[MONITORING], names)
    adopt = tuple(dict.fromkeys(host for settings in hosts.values() for host in settings.adopt))
    for host in (host for host in adopt if host not in inventory):
        problems.add(f"{host!r} is not in {GROUP}", did_you_mean(host, names, "Name each host."), f"{PREFIX}adopt")
    problems.raise_any()
    with problems.collect(TRIAL):
        tried = on_trial(described[TRIAL], endpoints)
    problems.raise_any()
    endpoints |= tried

    folder = Path(inventory[names[0]].inventory_dir)
    credentials = read_credentials(_inventory_of(inventory), folder, hosts[names[0]].credentials_path)
    remembered = credentials.folder_for(None, None)
    cluster = Cluster(
        hosts=hosts,
        ssh_hosts={name: inventory[name].ssh_host for name in names},
        services={pool: own for name, service in endpoints.items() for pool, own in service.pools(name).items()},
        service_hosts={},
        credentials=credentials,
        credentials_folder=remembered,
        model_configs={},
        endpoints=endpoints,
        door_hosts={},
        door_secrets={},
        inventory_folder=folder,
        webui=webui,
        monitoring=monitoring,
        on_trial=next(iter(tried), None),
        names_services=described[SERVICES] is not None or described[RAY_CLUSTERS] is not None,
        adopt=adopt,
        id=remembered.claim.cluster if remembered.claim and credentials.is_own(remembered.claim) else None,
    )
    for name, service in endpoints.items():
        with problems.collect(cluster.setting_of(name)):
            _add_hosts(cluster, name, match_hosts, groups)
        with problems.collect(f"{cluster.setting_of(name)}.tls"):
            cluster.door_secrets[name] = door_secrets(service.api_key, service.tls, folder)
        with problems.collect(f"services.{name}.model_config"):
            if service.model_config is not None:
                config = _model_config(service.model, service.model_config, cluster)
                cluster.model_configs.update(dict.fromkeys(cluster.pools(name), config))
        for app, own in service.apps.items() if isinstance(service, RayCluster) else ():
            if own.folder and not (path := cluster.local_path(own.folder)).is_dir():
                setting = f"{cluster.setting_of(name)}.apps.{app}.folder"
                problems.add(f"there is no folder {path}", "Give its path from the inventory's folder.", setting)
    problems.raise_any()
    return cluster


def _inventory_of(hosts: Mapping[str, InventoryHost]) -> Inventory:
    given = {host.inventory_file or f"{host.inventory_dir}/hosts" for host in hosts.values()}
    # The file itself is not resolved: several inventories may link to one script.
    files = sorted(Path(file).parent.resolve() / Path(file).name for file in given)
    addresses = {
        name: host.ssh_host if host.ssh_port in (None, "22") else f"{host.ssh_host}:{host.ssh_port}"
        for name, host in hosts.items()
    }
    return Inventory(tuple(files), addresses)


def _checked_webui(raw: Any, hosts: Collection[str], services: Collection[str]) -> WebUi | None:
    webui = read_webui(raw)
    if webui and webui.host and webui.host not in hosts:
        raise refusal(f"{webui.host!r} is not in {GROUP}", did_you_mean(webui.host, hosts, "Name a node."), "host")
    for name in (name for name in (webui.urls if webui and services else ()) if name not in services):
        raise refusal(f"there is no service {name}", did_you_mean(name, services), "urls")
    return webui


def _model_config(model: str, given: str | Mapping[str, Any], cluster: Cluster) -> ModelConfig:
    return read_config(cluster.local_path(given)) if isinstance(given, str) else ModelConfig(model, given)


def _add_hosts(cluster: Cluster, name: str, match_hosts: MatchHosts, groups: Collection[str]) -> None:
    service, pools = cluster.endpoints[name], cluster.pools(name)

    def matching(pattern: str | None, setting: str) -> list[str] | None:
        return None if pattern is None else _matching(pattern, cluster.hosts, match_hosts, groups, setting)

    hosts = matching(service.hosts, "hosts") or list(cluster.hosts)
    if len(pools) == 1:
        cluster.service_hosts[name] = hosts
    else:
        given = (matching(cluster.services[pool].hosts, f"{role_of(pool)}.hosts") for pool in pools)
        cluster.service_hosts.update(zip(pools, _divided(hosts, *given), strict=True))
    own = cluster.endpoint_hosts(name)
    if len({service.model_path(cluster.hosts[host].storage_path) for host in own}) > 1:
        raise refusal("its nodes would keep the model under different paths", "Give them one rackrail_storage_path.")
    if doors := matching(service.door_hosts, "door_hosts"):
        cluster.door_hosts[name] = [host for host in doors if host in own]
        if not cluster.door_hosts[name]:
            raise refusal("none of these is a node of the service", f"Name some of {listing(own)}.", "door_hosts")


def _divided(hosts: list[str], prefill: list[str] | None, decode: list[str] | None) -> tuple[list[str], list[str]]:
    """A pool that names no hosts has those that the other leaves. If neither does, prefill has the first half."""
    prefill = prefill or [
        host for host in (hosts if decode else hosts[: len(hosts) // 2]) if host not in (decode or ())
    ]
    return prefill or hosts, decode or [host for host in hosts if host not in prefill] or hosts


def _matching(
    pattern: str, hosts: Collection[str], match_hosts: MatchHosts, groups: Collection[str], setting: str
) -> list[str]:
    """A group that is left out may be empty, as one for broken nodes mostly is."""
    # Imported here, as the CLI would else load Ansible's engine for every command.
    from ansible.inventory.manager import split_host_pattern  # noqa: PLC0415

    # Ansible only warns of a mistyped name, and the service would restart on fewer nodes, or on one that is kept out.
    for term in split_host_pattern(pattern):
        name = term.lstrip("!&")
        found = set(match_hosts(name))
        is_harmless = term.startswith("!") and (found or name in groups)
        if found.isdisjoint(hosts) and not is_harmless:
            fix = did_you_mean(name, {*hosts, *groups} - {name}, "Check its name.")
            raise refusal(f"{term!r} matches no host in {GROUP}", fix, setting)
    matched = set(match_hosts(pattern))
    if matched.isdisjoint(hosts):
        raise refusal(f"{pattern!r} matches no host in {GROUP}", "Name hosts or groups of the inventory.", setting)
    return [name for name in hosts if name in matched]
