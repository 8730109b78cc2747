"""The gateway, as its hosts and every node of the cluster record it."""

from __future__ import annotations

from typing import TypedDict

from .door import router_address

# Of its loopback address, on which the relay and HAProxy's second frontend have the ports that a door's have.
LOOPBACK = router_address("@gateway")
METRICS_PORT = 9472
# HAProxy tells the relay who is asking, and the relay tells HAProxy which service is meant.
CLIENT_HEADER, SERVICE_HEADER = "x-rackrail-client", "x-rackrail-service"
# On the relay's metrics, so that a deployment can tell when new settings hold.
SETTINGS_HEADER = "x-rackrail-settings"
# The newest aiohttp for each Python that a host may have.
REQUIREMENTS = ['aiohttp==3.14.5; python_version >= "3.10"', 'aiohttp==3.13.5; python_version < "3.10"']


class Upstream(TypedDict):
    """A front door. With TLS, `trust` is the cluster's authority, or else the door's own chain, which has `name`."""

    address: str
    port: int
    trust: str | None
    name: str | None


class Route(TypedDict):
    """`model` is the name that the service's engines know, and `billed` the one under which usage is kept."""

    service: str
    model: str
    billed: str
    weight: int


class Key(TypedDict):
    """`models` are the names that it may ask for. `expires` is in seconds since 1970."""

    models: list[str]
    requests_per_minute: int | None
    tokens_per_day: int | None
    requests_at_once: int | None
    expires: int | None


class Offer(TypedDict):
    """A service's `names` in the API, its `adapters`, and its `doors`."""

    names: list[str]
    adapters: list[str]
    doors: list[Upstream]


class Gateway(TypedDict):
    """`hosts` pairs names with addresses, and is empty once the gateway has been taken away.

    `former_hosts` still have usage, and those that are `behind` have missed a change of keys. The values of the
    `given_keys` came from the inventory. `names` are those of a certificate from the cluster's own authority.
    Each of `models` is a list of choices, of which the first that has a replica ready is taken.
    """

    cluster: str | None
    generation: int
    hosts: list[list[str]]
    former_hosts: list[str]
    behind: list[str]
    given_keys: list[str]
    port: int
    tls: bool
    names: list[str]
    origins: list[str]
    scrapers: list[str]
    body_limit: int
    workers: int | None
    log_days: int
    services: dict[str, Offer]
    models: dict[str, list[list[Route]]]
    keys: dict[str, Key]


class Secrets(TypedDict):
    """`keys` are the clients', by name, and `door_keys` those that the gateway tries, by service."""

    keys: dict[str, list[str]]
    door_keys: dict[str, list[str]]
    certificate: str
    key: str


class GatewayState(TypedDict):
    """The keys are digests. `is_current`: the files and units are what `gateway` calls for."""

    gateway: Gateway
    runs_here: bool
    is_open: bool
    is_current: bool
    keys: dict[str, list[str]]
    door_keys: dict[str, list[str]]
    certificate: str


class UsageRow(TypedDict):
    """`day` is in UTC. Requests are `unfinished` if they ended before the engine's final count, or still run."""

    day: str
    key: str
    model: str
    requests: int
    prompt_tokens: int
    completion_tokens: int
    audio_seconds: int
    unfinished: int


def own_name(service: str, model: str) -> str:
    """By which Rackrail's own key asks for one service, whose names an alias may have taken."""
    return f"@{service}/{model}"
