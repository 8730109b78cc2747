"""What the relay asks the engines on a client's behalf: one model's entry, and which replica has a stored response."""

from __future__ import annotations

import asyncio
import contextlib
import json
import re
from collections.abc import Mapping, Sequence
from typing import Any
from urllib.parse import unquote

from .messages import END_OF_HEAD, status_of
from .refusals import NOT_READY, Refusal
from .routes import ENGINE_HEADER, MODELS, RESPONSE_ID, RESPONSES

_PATIENCE_SECONDS = 10
Balancer = tuple[str, int]


async def model(balancer: Balancer, path: str) -> bytes:
    """vLLM has only the whole list."""
    if (listed := await _get(balancer, MODELS)) is None:
        raise Refusal(NOT_READY, status=503)
    name = unquote(path.removeprefix(f"{MODELS}/"))
    for entry in json.loads(listed)["data"]:
        if entry.get("id") == name:
            return json.dumps(entry).encode()
    raise Refusal(f"There is no such model. GET {MODELS} lists them.", "model", 404)


def continued_response(path: str, fields: Mapping[str, Any]) -> str | None:
    given = fields.get("previous_response_id") if path == RESPONSES else None
    return given if isinstance(given, str) and re.fullmatch(RESPONSE_ID, given) else None


async def holder_of(balancer: Balancer, response: str, engines: Sequence[str]) -> str | None:
    """A response is stored only in the memory of the replica that made it. None leaves the choice to HAProxy."""
    if len(engines) < 2:
        return None
    found = await asyncio.gather(*(_get(balancer, f"{RESPONSES}/{response}", engine) for engine in engines))
    return next((engine for engine, stored in zip(engines, found) if stored is not None), None)


async def _get(balancer: Balancer, path: str, engine: str | None = None) -> bytes | None:
    """By HTTP/1.0, whose answers have no chunks. None unless it succeeds."""
    chosen = f"\r\n{ENGINE_HEADER}: {engine}" if engine else ""
    with contextlib.suppress(OSError, asyncio.TimeoutError):
        reader, writer = await asyncio.open_connection(*balancer)
        try:
            writer.write(f"GET {path} HTTP/1.0\r\nhost: localhost{chosen}".encode() + END_OF_HEAD)
            head, __, body = (await asyncio.wait_for(reader.read(), _PATIENCE_SECONDS)).partition(END_OF_HEAD)
        finally:
            writer.transport.abort()
        return body if status_of(head) == b"200" else None
    return None
