"""`rackrail_gateway`."""

import contextlib
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import UTC, date, datetime, time, timedelta
from typing import Any

from ...module_utils.contracts.door import BODY_LIMIT
from ...module_utils.contracts.gateway import METRICS_PORT
from ..base import parsers
from ..base.parsers import read_settings, setting
from ..base.problems import Problems, refusal
from .front_door import Keys, Tls, read_keys, read_origins, read_tls
from .service import host_pattern

GATEWAY = "rackrail_gateway"
# Each alias is a list of choices, and each choice has names with their weights.
Alias = tuple[Mapping[str, int], ...]
_KEY_NAME = parsers.matching(r"[A-Za-z0-9][A-Za-z0-9_.-]{0,62}", "a key's name", "search-team")
_MODEL_NAME = parsers.matching(r"[^\s\x00-\x1f]([^\x00-\x1f]{0,254}[^\s\x00-\x1f])?", "a model's name", "my-org/chat")
_LIMIT = parsers.integer(1, 10**12 - 1)


def _models(raw: Any) -> tuple[str, ...]:
    """Null is a list whose last entry was commented out, and must not mean every model."""
    if not (names := () if raw is None else parsers.list_of(_MODEL_NAME)(raw)):
        raise refusal("this names no model", "Name some. For every model, leave it out; to revoke the key, delete it.")
    return names


def _given_key(raw: Any) -> Keys:
    if (keys := read_keys(raw)).first is False:
        raise refusal("the gateway lets nobody in without a key", "Leave it out to have one made.")
    return keys


def _expiry(raw: Any) -> int:
    with contextlib.suppress(ValueError, OverflowError):
        return int(datetime.combine(date.fromisoformat(str(raw)) + timedelta(days=1), time(), UTC).timestamp())
    try:
        moment = datetime.fromisoformat(str(raw))
    except ValueError:
        raise refusal(f"{raw!r} is not a day or a time", "Write it like 2027-06-30 or 2027-06-30T18:00Z.") from None
    return int((moment if moment.tzinfo else moment.replace(tzinfo=UTC)).timestamp())


@dataclass(frozen=True)
class NamedKey:
    key: Keys | None = setting(_given_key, secret=True)
    """Your own value for the key, or a list of values while you [rotate](../guides/gateway.md#keys) it. Default:
    generated."""
    models: tuple[str, ...] | None = setting(_models, reads_null=True)
    """The services, served names, adapters and aliases that the key may use. Default: all."""
    requests_per_minute: int | None = setting(_LIMIT)
    """The most requests in any 60 seconds. Default: no limit."""
    tokens_per_day: int | None = setting(_LIMIT)
    """The most prompt and completion tokens in total per day, counted from midnight UTC. Default: no limit."""
    requests_at_once: int | None = setting(_LIMIT)
    """The most concurrent requests. A stream counts until it ends. Default: no limit."""
    expires: int | None = setting(_expiry)
    """The last day (UTC) on which the key works, or an exact time such as `2027-06-30T18:00Z`. Default: never."""


def _keys(raw: Any) -> dict[str, NamedKey]:
    problems, keys, owners = Problems(), {}, dict[str, str]()
    for name, entry in sorted(parsers.mapping({} if raw is None else raw).items()):
        with problems.collect(name.partition(":")[0]):
            if not (entry is None or isinstance(entry, Mapping)) or ":" in name:
                raise refusal("this must be a mapping", "Write {} to have a key made, or {key: YOUR-KEY}.")
            key = keys[_KEY_NAME(name)] = read_settings(NamedKey, entry or {})
            for value in key.key.given if key.key else ():
                if owners.setdefault(value, name) != name:
                    raise refusal(f"{owners[value]} has the same key", "Give each its own.", "key")
    problems.raise_any()
    return keys


def _choice(raw: Any) -> dict[str, int]:
    if not isinstance(raw, Mapping):
        return {_MODEL_NAME(raw): 1}
    weights = {_MODEL_NAME(name): parsers.integer(0, 10**6)(weight) for name, weight in raw.items()}
    if not any(weights.values()):
        raise refusal("this sends requests nowhere", "Give a service a weight above 0.")
    return weights


def _aliases(raw: Any) -> dict[str, Alias]:
    problems, aliases = Problems(), dict[str, Alias]()
    for name, entry in sorted(parsers.mapping(raw).items()):
        with problems.collect(name):
            if not entry:
                raise refusal("this names no service", "Write NAME, {NAME: 9, OTHER: 1} or [NAME, FALL-BACK].")
            aliases[_MODEL_NAME(name)] = parsers.list_of(_choice, split=False)(entry)
    problems.raise_any()
    return aliases


@dataclass(frozen=True)
class GatewaySettings:
    port: int = setting(parsers.integer(1, 19999), 4000)
    """The port that clients connect to."""
    hosts: str | None = setting(host_pattern, reads_null=True)
    """The hosts that run the gateway, as a host pattern. They can be any hosts in the inventory, with or without GPUs.
    Default: the node that already runs the gateway, else the first node."""
    keys: Mapping[str, NamedKey] = setting(_keys, {"default": NamedKey()}, reads_null=True)
    """The [API keys](../guides/gateway.md#keys), as a mapping from each key's name to its settings. Default: one key
    named `default`, for every model."""
    aliases: Mapping[str, Alias] = setting(_aliases, {})
    """[Extra names](../guides/gateway.md#aliases) for models."""
    tls: Tls | bool | None = setting(read_tls, secret=True)
    """The gateway's TLS, configured [as for a service](../guides/front-door.md#tls). Default: `auto` if a gateway host
    has a public address, else `false`."""
    cors_origins: tuple[str, ...] = setting(read_origins, ())
    """The origins from which browsers may call the gateway, such as `https://app.example.com`. `"*"` allows any
    origin."""
    body_limit: int | None = setting(parsers.integer(1, 4096))
    """The largest request body, in MiB. A larger request gets status 413. Default: the highest `body_limit` of any
    service."""
    workers: int | None = setting(parsers.integer(1, 256))
    """The number of relay processes on each host. Default: one per CPU, at least 2 and at most 8."""
    log_days: int = setting(parsers.integer(1, 3650), 30)
    """How many days the access log is kept."""

    def largest_body(self, of_services: list[int]) -> int:
        return self.body_limit or max(of_services, default=BODY_LIMIT)


def read_gateway(raw: Any) -> GatewaySettings | bool:
    """False takes it away."""
    if str(raw).lower() in ("true", "yes", "false", "no"):
        return parsers.boolean(raw) and GatewaySettings()
    if (gateway := read_settings(GatewaySettings, raw)).port == METRICS_PORT:
        raise refusal(f"its metrics have port {METRICS_PORT}", "Choose another.", "port")
    return gateway
