"""Sending a request to a service's front door, through the gateway's HAProxy."""

from __future__ import annotations

import contextlib
import re
from collections.abc import AsyncIterator, Callable, Mapping, Sequence

from ..contracts.gateway import SERVICE_HEADER
from ..relay.messages import PIECE
from ..relay.refusals import NO_ANSWER, UNSENT_HEADER, Refusal
from .directory import Settings

# Only the gateway's own venv has these, and a module imports this file to read its source.
with contextlib.suppress(ImportError):
    import aiohttp
    from yarl import URL

HOP_BY_HOP = {"connection", "keep-alive", "upgrade", "te", "trailer", "expect", "transfer-encoding"}
_NOT_PASSED_ON = {*HOP_BY_HOP, "content-length", "authorization", "x-api-key"}
# HAProxy answers a larger request before it has all of it, and a reset could then hide that answer.
_SMALL_BODY = 8192
# More than HAProxy passes.
LONGEST_HEADER = 2**16
# It is asked for each time that it is sent, so that nothing here holds it while the engine works.
Body = Callable[[], list[memoryview]]


def headers_for_door(given: Mapping[str, str]) -> list[tuple[str, str]]:
    named = [(name.lower(), value) for name, value in given.items()]
    # aiohttp would leave the stray bytes out.
    if any(re.search("[\\udc80-\\udcff]", value) for __, value in named):
        raise Refusal("A header is not valid UTF-8.")
    return [(name, value) for name, value in named if name not in _NOT_PASSED_ON and not name.startswith("x-rackrail-")]


class Doors:
    def __init__(self, settings: Settings) -> None:
        self._origin, self._keys = f"http://{settings['address']}:{settings['balancer_port']}", settings["door_keys"]
        self._session = aiohttp.ClientSession(
            # A reload closes idle connections, and a request that met that could not be sent again.
            connector=aiohttp.TCPConnector(limit=0, force_close=True),
            timeout=aiohttp.ClientTimeout(),
            cookie_jar=aiohttp.DummyCookieJar(),
            auto_decompress=False,
            skip_auto_headers=("accept", "accept-encoding", "content-type", "user-agent"),
            read_bufsize=2**15,
            max_line_size=LONGEST_HEADER,
            max_field_size=LONGEST_HEADER,
        )

    async def send(
        self, service: str, method: str, target: str, headers: Sequence[tuple[str, str]], body: Body
    ) -> aiohttp.ClientResponse | None:
        """None if no engine has seen it. While a service's key changes, its doors may have either."""
        for key in self._keys.get(service) or [""]:
            size = sum(map(len, parts := body()))
            ours = {SERVICE_HEADER: service, "x-api-key": key, **({"content-length": str(size)} if size else {})}
            try:
                reply = await self._session.request(
                    method,
                    URL(self._origin + target, encoded=True),
                    headers=[*headers, *ours.items()],
                    data=_pieces(parts) if size > _SMALL_BODY else b"".join(parts) or None,
                    expect100=size > _SMALL_BODY,
                    allow_redirects=False,
                )
            except aiohttp.ClientConnectorError:
                return None
            except aiohttp.ClientError:
                raise Refusal(NO_ANSWER, status=502) from None
            if reply.status != 401 and UNSENT_HEADER not in reply.headers:
                return reply
            reply.close()
            if reply.status != 401:
                break
        return None


async def _pieces(body: list[memoryview]) -> AsyncIterator[memoryview]:
    while body:
        part = body.pop(0)
        for start in range(0, len(part), PIECE):
            yield part[start : start + PIECE]
