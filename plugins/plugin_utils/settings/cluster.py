"""The checked description of the whole cluster."""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Generic, TypeVar, cast

from ...module_utils.base.names import service_of
from ...module_utils.contracts.door import Secrets
from ...module_utils.contracts.proof import Question
from ...module_utils.discovery import Facts
from ..base.problems import refusal
from ..base.typed_paths import expanded
from ..catalogue.defaults import Defaults
from ..sizing.configs import ModelConfig
from .credentials import GATEWAY_KEY, Credentials, CredentialsFolder
from .front_door import Tls
from .gateway import GatewaySettings
from .host import HostSettings
from .service import Service

GROUP = "gpu_nodes"
PREFIX = "rackrail_"
SERVICES, RAY_CLUSTERS, TRIAL = "rackrail_services", "rackrail_ray_clusters", "rackrail_trial"
# Results and playbook options, which share the prefix.
NOT_SETTINGS = ("rackrail_cluster", "rackrail_facts", "rackrail_plan", "rackrail_offline", "rackrail_only")
AUTHORITY_COPY = "authority.crt"


T = TypeVar("T")


@dataclass(frozen=True)
class Section(Generic[T]):
    """A component's setting, which all hosts share. `read` is given it, and the names of the hosts and the services."""

    name: str
    read: Callable[[Any, Collection[str], Collection[str]], T]


@dataclass(frozen=True)
class Needs:
    """What a component asks of a host, known before anything is planned.

    It listens on `ports`, of which the site's firewall is to open the `public_ports`. A depot must hold its `images`
    and `packages`. Discovery reports which of those packages are installed, and the text of its `files`.
    """

    ports: Sequence[int] = ()
    public_ports: Sequence[int] = ()
    runs_containers: bool = False
    images: Sequence[str] = ()
    packages: Sequence[str] = ()
    files: Sequence[str] = ()


@dataclass(frozen=True, kw_only=True)
class Extension:
    """The part of a component that lower layers may use. `needs` is given the host's facts where there are any."""

    name: str
    section: Section[Any] | None = None
    needs: Callable[[Cluster, str, Facts | None], Needs] = lambda *__: Needs()


@dataclass(frozen=True)
class Cluster:
    """`endpoints` are the services and the Ray clusters. In `services`, a service with pools has an entry for each.

    `catalogued` has what each service takes from vLLM's catalogue. `gateway` is False if it is to be taken away, and
    `gateway_hosts` has where SSH finds each host that it names, which need not be a node.

    `adopt` are the hosts that may be taken from other clusters. Until `identify` has seen the nodes, `id` and
    `credentials_folder` are what the controller remembers, and `adopted` is empty.
    """

    hosts: dict[str, HostSettings]
    ssh_hosts: dict[str, str]
    services: dict[str, Service]
    service_hosts: dict[str, list[str]]
    credentials: Credentials
    credentials_folder: CredentialsFolder
    model_configs: dict[str, ModelConfig]
    questions: dict[str, list[Question]] = field(repr=False)
    endpoints: dict[str, Service]
    catalogued: Mapping[str, Defaults]
    door_hosts: dict[str, list[str]]
    door_secrets: dict[str, Secrets] = field(repr=False)
    gateway: GatewaySettings | bool | None
    gateway_hosts: dict[str, str]
    gateway_secrets: Secrets = field(repr=False)
    inventory_folder: Path
    extensions: Sequence[Extension]
    sections: Mapping[str, object] = field(repr=False)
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

    def value_of(self, section: Section[T]) -> T | None:
        """None if the inventory does not have that setting."""
        return cast("T | None", self.sections.get(section.name))

    def needs_of(self, host: str, facts: Facts | None = None) -> dict[str, Needs]:
        """By component."""
        return {extension.name: extension.needs(self, host, facts) for extension in self.extensions}

    def certificate_file(self, endpoint: str) -> str | None:
        tls = self.endpoints[endpoint].tls
        return tls.certificate_file(self.inventory_folder) if isinstance(tls, Tls) else None

    def services_on(self, host: str) -> dict[str, Service]:
        return {name: service for name, service in self.services.items() if host in self.service_hosts[name]}

    def is_parked(self, name: str) -> bool:
        """Of a service, a pool or a replica."""
        return service_of(name) in self.endpoints and self.endpoints[service_of(name)].is_parked

    def storage_path(self, service: str) -> str:
        return self.hosts[self.service_hosts[service][0]].storage_path

    def model_path(self, service: str) -> str:
        return self.services[service].model_path(self.storage_path(service))

    def models(self, service: str) -> dict[str, Service]:
        """By their folders on the nodes."""
        storage = self.storage_path(service)
        return {source.model_path(storage): source for source in self.services[service].model_sources()}

    def setting_of(self, name: str) -> str:
        """Where the inventory has a service, a pool or a Ray cluster."""
        return f"{self.endpoints[service_of(name)].section}.{name}"

    def local_path(self, given: str) -> Path:
        """On the controller: beside the inventory, or else as typed."""
        beside_inventory, as_typed = self.inventory_folder / expanded(given), Path(given)
        return as_typed if as_typed.exists() and not beside_inventory.exists() else beside_inventory

    def depot_folder(self) -> Path | None:
        given = {settings.depot or None for settings in self.hosts.values()}
        if len(given) > 1:
            raise refusal("this differs between the nodes", "Set it once, for all of them.", "rackrail_depot")
        return next((self.local_path(folder).absolute() for folder in given if folder), None)

    @property
    def authority_copy(self) -> str:
        return f"{self.credentials_path}/{AUTHORITY_COPY}"

    def key_copy(self, service: str) -> str:
        return f"{self.credentials_path}/{service}.key"

    def token_copy(self, service: str) -> str:
        return f"{self.credentials_path}/{service}.ray-token"

    def gateway_key_copy(self, name: str) -> str:
        return self.key_copy(GATEWAY_KEY + name)

    def is_gateway_key_copy(self, path: str) -> bool:
        return path.startswith(f"{self.credentials_path}/{GATEWAY_KEY}")

    @property
    def gateway_certificate_file(self) -> str | None:
        tls = self.gateway.tls if isinstance(self.gateway, GatewaySettings) else None
        return tls.certificate_file(self.inventory_folder) if isinstance(tls, Tls) else None

    def ssh_host(self, host: str) -> str:
        return self.ssh_hosts.get(host) or self.gateway_hosts[host]

    def url_host(self, host: str) -> str:
        name = self.ssh_host(host)
        return f"[{name}]" if ":" in name else name
