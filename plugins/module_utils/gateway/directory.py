"""Who a key is, what it may ask for, and where that is served."""

from __future__ import annotations

import hashlib
import random
from collections.abc import Iterable, Mapping
from typing import TypedDict
from urllib.parse import unquote

from ..contracts.gateway import Key, Route
from ..relay.refusals import WRONG_KEY, Refusal
from ..relay.routes import MODELS
from .ledger import day_of

# The name of the key with which Rackrail verifies the gateway. It is billed to nobody.
OWN_KEY = ""


class Settings(TypedDict):
    """The relay's. `hashes` leads from a key's SHA-256 to its name. `body_limit` and `memory` are in MiB."""

    address: str
    port: int
    balancer_port: int
    workers: int | None
    memory: int
    body_limit: int
    log_days: int
    ledger: str
    logs: str
    hashes: dict[str, str]
    keys: dict[str, Key]
    models: dict[str, list[list[Route]]]
    door_keys: dict[str, list[str]]


def hash_of(key: str) -> str:
    return hashlib.sha256(key.encode(errors="replace")).hexdigest()


def name_of(headers: Mapping[str, str], settings: Settings) -> str:
    scheme, __, bearer = headers.get("authorization", "").partition(" ")
    for offered in (bearer.strip() if scheme.lower() == "bearer" else "", headers.get("x-api-key", "")):
        if (name := settings["hashes"].get(hash_of(offered))) is not None:
            return name
    raise Refusal(WRONG_KEY, status=401)


def has_expired(key: Key, now: float) -> bool:
    return key["expires"] is not None and now >= key["expires"]


def require_valid(name: str, key: Key, now: float) -> None:
    if has_expired(key, now):
        raise Refusal(f"The key {name} expired on {day_of((key['expires'] or 0) - 1)} (UTC).", status=401)


def require_allowed(model: str, key: Key) -> None:
    """A key is not told which other models there are."""
    if model not in key["models"]:
        listed = f"GET {MODELS} lists those that it may use"
        raise Refusal(f"There is no model {model[:100]!r} for this key. {listed}.", "model", 404)


def in_order(choices: Iterable[Iterable[Route]]) -> list[Route]:
    """Within a split, each route comes first as often as its weight says. One of weight 0 gets nothing."""
    weighted = ([route for route in split if route["weight"]] for split in choices)
    return [route for split in weighted for route in sorted(split, key=lambda one: random.expovariate(one["weight"]))]


def models_at(path: str, key: Key) -> dict[str, object]:
    """The list, or one of its entries, with the fields of OpenAI's API and of Anthropic's."""
    if path != MODELS:
        require_allowed(name := unquote(path.removeprefix(f"{MODELS}/")), key)
        return _entry(name)
    names = key["models"]
    ends = {"first_id": next(iter(names), None), "last_id": next(reversed(names), None)}
    return {"object": "list", "data": list(map(_entry, names)), "has_more": False, **ends}


def _entry(name: str) -> dict[str, object]:
    of_anthropic = {"type": "model", "display_name": name, "created_at": "1970-01-01T00:00:00Z"}
    return {"id": name, "object": "model", "created": 0, "owned_by": "rackrail", **of_anthropic}
