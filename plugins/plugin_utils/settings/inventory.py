"""From the variables of the inventory's hosts to the checked description of the cluster."""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ...module_utils.base.names import POOLS, role_of
from ..base.addressing import natural_order
from ..base.parsers import read_settings
from ..base.problems import Problems, did_you_mean, listing, refusal
from ..catalogue.defaults import Defaults
from ..sizing.configs import ModelConfig, read_config
from .catalogued import catalogue_defaults
from .cluster import GROUP, PREFIX, RAY_CLUSTERS, SERVICES, TRIAL, Cluster, Extension
from .credentials import Inventory, read_credentials
from .front_door import Keys, door_secrets
from .gateway import GATEWAY, GatewaySettings, read_gateway
from .host import HostSettings
from .local_files import with_local_files
from .questions import read_questions
from .ray_cluster import read_endpoints
from .service import Service
from .tune_trial import on_trial

MOST_NODES = 4096


@dataclass(frozen=True)
class InventoryHost:
    """A host as Ansible has it, with its variables already templated and decrypted."""

    variables: Mapping[str, Any]
    ssh_host: str
    inventory_dir: str = "."
    inventory_file: str | None = None
    ssh_port: str | None = None


@dataclass(frozen=True)
class HostPatterns:
    """Ansible's way to `split` a host pattern into terms and to `match` one, and the inventory's `groups`.

    `ssh_host_of` is for a host that is no node.
    """

    split: Callable[[str], Iterable[str]]
    match: Callable[[str], Iterable[str]]
    groups: Collection[str] = ()
    ssh_host_of: Callable[[str], str] = str


def check_node_count(count: int) -> None:
    if not count:
        fix = "Check the path after -i, and the group's name."
        raise refusal(f"the inventory has no host in the group {GROUP}", fix)
    if count > MOST_NODES:
        fix = "Check its host ranges, or divide it into several inventories."
        raise refusal(f"the group {GROUP} has {count} hosts, and the limit is {MOST_NODES}", fix)


def read_cluster(
    inventory: Mapping[str, InventoryHost], patterns: HostPatterns, extensions: Sequence[Extension]
) -> Cluster:
    check_node_count(len(inventory))
    names = sorted(inventory, key=natural_order)
    problems, hosts = Problems(), {}
    sections = [extension.section for extension in extensions if extension.section]
    cluster_wide = (SERVICES, RAY_CLUSTERS, GATEWAY, *(section.name for section in sections), TRIAL)
    described = {key: inventory[names[0]].variables.get(key) for key in cluster_wide}
    last: tuple[Mapping[str, Any], HostSettings] | None = None
    for name in names:
        variables = dict(inventory[name].variables)
        for key in [key for key, value in described.items() if variables.pop(key, None) != value]:
            fix = (
                "Set it once, for all nodes. "
                "For differences between nodes, use a service's `hosts` and rackrail_engine_env."
            )
            problems.add(f"this differs from that of {names[0]}", fix, key, name)
        with problems.collect(host=name):
            if not last or last[0] != variables:
                last = variables, read_settings(HostSettings, variables, PREFIX, {*cluster_wide} - {TRIAL})
            hosts[name] = last[1]

    folder, catalogued = Path(inventory[names[0]].inventory_dir), dict[str, Defaults]()

    def from_catalogue(name: str, given: Mapping[str, Any]) -> Defaults | None:
        # The mistake in a host's settings is reported already, and its GPU is unknown.
        if len(hosts) < len(names):
            return None
        catalogued[name] = catalogue_defaults(given, _hosts_given(given, hosts, patterns), folder)
        return catalogued[name]

    endpoints: dict[str, Service] = {}
    with problems.collect():
        endpoints = read_endpoints(described[SERVICES], described[RAY_CLUSTERS], from_catalogue)
    section_values = {}
    for section in sections:
        with problems.collect(section.name):
            if described[section.name] is not None:
                section_values[section.name] = section.read(described[section.name], names, endpoints)
    gateway, gateway_hosts, gateway_secrets = None, {}, door_secrets(Keys(), None, folder)
    with problems.collect(GATEWAY):
        gateway = None if described[GATEWAY] is None else read_gateway(described[GATEWAY])
        if isinstance(gateway, GatewaySettings) and gateway.hosts:
            anyone = sorted(patterns.match("all"), key=natural_order)
            named = _matching(gateway.hosts, anyone, patterns, "hosts", "the inventory")
            gateway_hosts = {host: patterns.ssh_host_of(host) for host in named}
    with problems.collect(f"{GATEWAY}.tls"):
        if isinstance(gateway, GatewaySettings):
            gateway_secrets = door_secrets(Keys(), gateway.tls, folder)
    adopt = tuple(dict.fromkeys(host for settings in hosts.values() for host in settings.adopt))
    for host in (host for host in adopt if host not in inventory):
        problems.add(f"{host!r} is not in {GROUP}", did_you_mean(host, names, "Name each host."), f"{PREFIX}adopt")
    problems.raise_any()
    with problems.collect(TRIAL):
        tried = on_trial(described[TRIAL], endpoints)
    problems.raise_any()
    endpoints |= tried

    credentials = read_credentials(_inventory_of(inventory), folder, hosts[names[0]].credentials_path)
    remembered = credentials.folder_for(None, None)
    cluster = Cluster(
        hosts=hosts,
        ssh_hosts={name: inventory[name].ssh_host for name in names},
        services=dict(pool for name, service in endpoints.items() for pool in service.pools(name).items()),
        service_hosts={},
        credentials=credentials,
        credentials_folder=remembered,
        model_configs={},
        questions={},
        endpoints=endpoints,
        catalogued=catalogued,
        door_hosts={},
        door_secrets={},
        gateway=gateway,
        gateway_hosts=gateway_hosts,
        gateway_secrets=gateway_secrets,
        inventory_folder=folder,
        extensions=extensions,
        sections=section_values,
        on_trial=next(iter(tried), None),
        names_services=described[SERVICES] is not None or described[RAY_CLUSTERS] is not None,
        adopt=adopt,
        id=remembered.claim.cluster if remembered.claim and credentials.is_own(remembered.claim) else None,
    )
    for name, service in cluster.services.items():
        with problems.collect(cluster.setting_of(name)):
            cluster.services[name] = with_local_files(service, folder)
    for name, service in endpoints.items():
        with problems.collect(cluster.setting_of(name)):
            _add_hosts(cluster, name, patterns)
        with problems.collect(f"{cluster.setting_of(name)}.tls"):
            cluster.door_secrets[name] = door_secrets(service.api_key, service.tls, folder)
        with problems.collect(f"services.{name}.model_config"):
            if service.model_config is not None:
                config = _model_config(service.model, service.model_config, cluster)
                cluster.model_configs.update(dict.fromkeys(cluster.pools(name), config))
        with problems.collect(f"services.{name}.proof.questions"):
            if service.proof and service.proof.questions:
                cluster.questions[name] = read_questions(cluster.local_path(service.proof.questions))
        for app, given in service.app_folders.items():
            if not (path := cluster.local_path(given)).is_dir():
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


def _model_config(model: str, given: str | Mapping[str, Any], cluster: Cluster) -> ModelConfig:
    return read_config(cluster.local_path(given)) if isinstance(given, str) else ModelConfig(model, given)


def _hosts_given(
    given: Mapping[str, Any], hosts: Mapping[str, HostSettings], patterns: HostPatterns
) -> dict[str, HostSettings]:
    """A service's hosts, before the rest of it can be read."""

    def named_by(keys: Any) -> list[str]:
        if not (isinstance(keys, Mapping) and "hosts" in keys):
            return []
        pattern = read_settings(Service, {"hosts": keys["hosts"]}).hosts
        return _matching(str(pattern), hosts, patterns, "hosts")

    of_pools = [named_by(given.get(pool)) for pool in POOLS]
    rest = [] if all(of_pools) else named_by(given) or list(hosts)
    return {name: hosts[name] for names in (*of_pools, rest) for name in names}


def _add_hosts(cluster: Cluster, name: str, patterns: HostPatterns) -> None:
    service, pools = cluster.endpoints[name], cluster.pools(name)

    def matching(pattern: str | None, setting: str) -> list[str] | None:
        return None if pattern is None else _matching(pattern, cluster.hosts, patterns, setting)

    hosts = matching(service.hosts, "hosts") or list(cluster.hosts)
    if len(pools) == 1:
        cluster.service_hosts[name] = hosts
    else:
        given = (matching(cluster.services[pool].hosts, f"{role_of(pool)}.hosts") for pool in pools)
        cluster.service_hosts.update(zip(pools, _divided(hosts, *given), strict=True))
    members = cluster.endpoint_hosts(name)
    if len({service.model_path(cluster.hosts[host].storage_path) for host in members}) > 1:
        raise refusal("its nodes would keep the model under different paths", "Give them one rackrail_storage_path.")
    if doors := matching(service.door_hosts, "door_hosts"):
        cluster.door_hosts[name] = [host for host in doors if host in members]
        if not cluster.door_hosts[name]:
            raise refusal("none of these is a node of the service", f"Name some of {listing(members)}.", "door_hosts")


def _divided(hosts: list[str], prefill: list[str] | None, decode: list[str] | None) -> tuple[list[str], list[str]]:
    """A pool that names no hosts has those that the other leaves. If neither does, prefill has the first half."""
    if not prefill:
        prefill = [host for host in hosts if host not in decode] if decode else hosts[: len(hosts) // 2]
    return prefill or hosts, decode or [host for host in hosts if host not in prefill] or hosts


def _matching(
    pattern: str, hosts: Collection[str], patterns: HostPatterns, setting: str, among: str = GROUP
) -> list[str]:
    """Every term must match a host, but an excluded group may be empty, as one for broken nodes usually is."""
    # Ansible only warns of a mistyped name, and the service would restart on fewer nodes, or on one that is kept out.
    for term in patterns.split(pattern):
        name = term.lstrip("!&")
        found = set(patterns.match(name))
        is_harmless = term.startswith("!") and (found or name in patterns.groups)
        if found.isdisjoint(hosts) and not is_harmless:
            fix = did_you_mean(name, {*hosts, *patterns.groups} - {name}, "Check its name.")
            raise refusal(f"{term!r} matches no host in {among}", fix, setting)
    matched = set(patterns.match(pattern))
    if matched.isdisjoint(hosts):
        raise refusal(f"{pattern!r} matches no host in {among}", "Name hosts or groups of the inventory.", setting)
    return [name for name in hosts if name in matched]
