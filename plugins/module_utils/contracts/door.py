"""A service's front door, as every node of the service records it."""

from __future__ import annotations

import hashlib
from collections.abc import Mapping
from typing import Any, TypedDict, cast

from ..relay.admission import Limits

# The supervisor's port follows the engine's.
SUPERVISOR_OFFSET = 1
# Between the replicas' ports and the ephemeral ones. A new router starts on one while the old one ends on the other.
ROUTER_PORTS = (32001, 32002)
ROUTER_METRICS_OFFSET = 2
# HAProxy passes a request to the relay, which passes it to HAProxy's second frontend, the balancer.
RELAY_PORT, BALANCER_PORT = 32005, 32006
LOOPBACK_PORTS = range(ROUTER_PORTS[0], BALANCER_PORT + 1)
MIB = 2**20
# In MiB: room for a million tokens, or a few images.
BODY_LIMIT = 64
SEQUENCE_LIMIT = 256
# With a vocabulary of 150,000 this is 1.7 GiB, well within the memory that the engine leaves free by default.
PROMPT_LOGPROBS_LIMIT = 2048
# XGrammar compiles an object with this many optional properties in a few seconds.
SCHEMA_LIMIT = 1000
# A Ray cluster's door answers this itself, since the cluster may have no application. No route begins with "/-".
PING_PATH = "/-/ready"


class RouterSpec(TypedDict):
    """Only prefill and decode have one. `discovery` is where MoRI-IO's engines announce themselves."""

    policy: str
    connector: str | None
    discovery: str | None


class _Variants(TypedDict, total=False):
    """A Ray cluster's door passes its applications' `routes`, in place of the inference API.

    A door whose certificate is from the cluster's own authority has the `names` that are to be in it.
    Pages from the `origins` may call it from a browser.
    """

    origins: list[str]
    routes: list[str]
    names: list[str]


class Door(_Variants):
    """`hosts` pairs the nodes on which it runs with their addresses. With `prefill`, `engines` are the decode pool.

    Engines are `supervised` unless they are someone else's.
    """

    hosts: list[list[str]]
    port: int
    engines: list[str]
    prefill: list[str]
    supervised: bool
    keyed: bool
    tls: bool
    body_limit: int
    limits: Limits
    balance: str
    router: RouterSpec | None


class Secrets(TypedDict):
    """`keys` are those beside the service's first, and `certificate` and `key` are PEM."""

    keys: list[str]
    certificate: str
    key: str


def default_limits() -> Limits:
    return {
        "sequences": SEQUENCE_LIMIT,
        "scored_tokens": PROMPT_LOGPROBS_LIMIT,
        "schema_properties": SCHEMA_LIMIT,
        "media_domains": [],
        "engine_flags": [],
        "vocabulary": None,
    }


def completed(recorded: Mapping[str, Any]) -> Door:
    """A record from before the relay has no `limits`, and its `balance` is the policy of a router, pools or not."""
    router = recorded["router"]
    door = {"balance": router["policy"] if router else "least_busy", **recorded}
    limits = {**default_limits(), **recorded.get("limits", {})}
    return cast("Door", {**door, "limits": limits, "router": router if recorded["prefill"] else None})


def has_relay(door: Door) -> bool:
    """A Ray cluster's door has none, since Rackrail cannot know what requests its applications accept."""
    return "routes" not in door


def router_address(service: str) -> str:
    """A loopback address of its own for each service, so that no port has to be dealt out."""
    second, third, fourth = hashlib.sha256(service.encode()).digest()[:3]
    return f"127.{second % 254 + 1}.{third}.{fourth % 254 + 1}"


def supervisor_of(engine: str) -> tuple[str, int]:
    address, __, port = engine.partition(":")
    return address, int(port) + SUPERVISOR_OFFSET
