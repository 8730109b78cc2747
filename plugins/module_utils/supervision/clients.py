"""An engine's connections, which tell of its progress where it keeps no statistics."""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import NamedTuple

from ..base.system import attempt

_LEAST_ANSWER_BYTES = 1024


class Traffic(NamedTuple):
    received: int
    sent: int


Connections = Mapping[str, Traffic]


def read_connections(port: int) -> dict[str, Traffic]:
    return connections_in(attempt(["ss", "-HtinO", "state", "established", "sport", "=", f":{port}"], 10).stdout)


def connections_in(listing: str) -> dict[str, Traffic]:
    """By the client's address and port."""

    def count(name: str, line: str) -> int:
        found = re.search(rf"\b{name}:(\d+)", line)
        return int(found[1]) if found else 0

    lines = (line for line in listing.splitlines() if len(line.split()) > 3)
    return {line.split()[3]: Traffic(count("bytes_received", line), count("bytes_acked", line)) for line in lines}


def has_moved(ahead: Connections, now: Connections) -> bool:
    """Whether one of the requests that were ahead of a probe has had more of its answer, or has ended.

    Clients also give up on a hung engine, but that can happen only once for each that was ahead.
    A connection that has sent another request meanwhile belongs to a metrics scraper, and does not count.
    """
    return any(
        client not in now or (now[client].sent > before.sent and now[client].received == before.received)
        for client, before in ahead.items()
    )


def is_awaited(earlier: Connections, now: Connections, *, has_statistics: bool) -> bool:
    """Whether a client may be waiting. A scraper's connection lingers too, but has had its answer."""
    lingering = (traffic for client, traffic in now.items() if client in earlier)
    return any(traffic.sent < _LEAST_ANSWER_BYTES or not has_statistics for traffic in lingering)
