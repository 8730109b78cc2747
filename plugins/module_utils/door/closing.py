"""Closing a node's doors and its gateway before a reboot, with no request cut off."""

from __future__ import annotations

import contextlib
import csv
import socket
from pathlib import Path

from . import haproxy_parts

# For a load balancer that asks /health every two seconds, and wants three failures.
NOTICE_SECONDS = 8


def close(elapsed: int) -> int:
    """First /health fails, then new connections are refused. Return how many requests are still being answered."""
    open_requests = 0
    for path in Path("/run").glob(haproxy_parts.SOCKET.format("*")):
        # A door that has stopped leaves its socket behind.
        with contextlib.suppress(ConnectionRefusedError):
            _tell(path, "disable server relay_health/relay")
            if elapsed >= NOTICE_SECONDS:
                _tell(path, "disable frontend api")
            rows = csv.DictReader(_tell(path, "show stat").splitlines())
            busy = max((int(row["scur"]) for row in rows if row["svname"] == "BACKEND"), default=0)
            open_requests += busy or elapsed < NOTICE_SECONDS
    return open_requests


def reopen() -> None:
    """For a node whose reboot did not come."""
    for path in Path("/run").glob(haproxy_parts.SOCKET.format("*")):
        with contextlib.suppress(ConnectionRefusedError):
            _tell(path, "enable frontend api")
            _tell(path, "enable server relay_health/relay")


def _tell(path: Path, command: str) -> str:
    with socket.socket(socket.AF_UNIX) as channel:
        channel.settimeout(10)
        channel.connect(str(path))
        channel.sendall(f"{command}\n".encode())
        with channel.makefile() as answer:
            return answer.read()
