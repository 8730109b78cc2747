"""Turning clients away from a node's doors and its gateway, with no request cut off.

One that is "aside" fails /health, so that load balancers choose another, but still answers whoever comes.
"""

from __future__ import annotations

import contextlib
import csv
import re
import socket
from collections.abc import Mapping
from pathlib import Path
from typing import Literal

from . import haproxy_parts

State = Literal["open", "unready", "aside", "closed"]
# For a load balancer that asks /health every two seconds, and wants three failures.
NOTICE_SECONDS = 8
LONGEST_STREAM_SECONDS = 300
# The time that the watchdog takes to see a drain, and to ask its peers.
_WATCHDOG_SECONDS = 4
_SOCKETS = Path("/run")
_UNIT_SECONDS = {"s": 1, "m": 60, "h": 3600, "d": 86400}


def read_states() -> dict[str, State]:
    """Of each door that has a /health, and of the gateway."""
    statuses = {
        name: {(row["# pxname"], row["svname"]): row["status"] for row in _statistics(name)} for name in _names()
    }
    return {name: _state(status) for name, status in statuses.items() if ("relay_health", "relay") in status}


def _state(status: Mapping[tuple[str, str], str]) -> State:
    """It is open on the conditions of its /health."""
    if status.get(("api", "FRONTEND")) not in ("OPEN", "FULL"):
        return "closed"
    if status["relay_health", "relay"] == "MAINT":
        return "aside"
    is_up = {backend: said == "UP" for (backend, server), said in status.items() if server == "BACKEND"}
    leads_on = any(up for backend, up in is_up.items() if backend.startswith(("engines", "stalled_too", "doors:")))
    has_its_parts = all(is_up.get(backend, True) for backend in ("relay_health", "prefill", "router"))
    return "open" if leads_on and has_its_parts else "unready"


def set_aside(name: str, *, is_aside: bool) -> None:
    _tell(name, f"{'disable' if is_aside else 'enable'} server relay_health/relay")


def is_emptying(drained_for: float) -> bool:
    """Whether a door that is aside may still carry what a load balancer sent. Direct clients come on for ever."""
    states, unasked_for = read_states(), drained_for - _WATCHDOG_SECONDS - NOTICE_SECONDS
    if drained_for < _WATCHDOG_SECONDS:
        return bool(states)
    aside = [name for name, state in states.items() if state == "aside" and unasked_for < LONGEST_STREAM_SECONDS]
    return any(unasked_for < 0 or any(age > unasked_for for age in _request_ages(name)) for name in aside)


def close(elapsed: int) -> int:
    """First /health fails, then new connections are refused. Return how many requests are still being answered."""
    open_requests = 0
    for name in _names():
        set_aside(name, is_aside=True)
        if elapsed >= NOTICE_SECONDS:
            _tell(name, "disable frontend api")
        if backends := [int(row["scur"]) for row in _statistics(name) if row["svname"] == "BACKEND"]:
            open_requests += max(backends) or elapsed < NOTICE_SECONDS
    return open_requests


def reopen() -> None:
    """For a node whose reboot did not come."""
    for name in _names():
        _tell(name, "enable frontend api")
        set_aside(name, is_aside=False)


def _names() -> list[str]:
    prefix, __, suffix = haproxy_parts.SOCKET.partition("{}")
    return [path.name.removeprefix(prefix).removesuffix(suffix) for path in _SOCKETS.glob(f"{prefix}*{suffix}")]


def _statistics(name: str) -> list[dict[str, str]]:
    return list(csv.DictReader(_tell(name, "show stat").splitlines()))


def _request_ages(name: str) -> list[int]:
    ages = re.findall(r" fe=api .* age=(\w+)", _tell(name, "show sess"))
    return [sum(int(count) * _UNIT_SECONDS[unit] for count, unit in re.findall(r"(\d+)([smhd])", age)) for age in ages]


def _tell(name: str, command: str) -> str:
    # A door that has stopped leaves its socket behind, and one that is reloaded replaces it.
    with contextlib.suppress(ConnectionError, FileNotFoundError), socket.socket(socket.AF_UNIX) as channel:
        channel.settimeout(10)
        channel.connect(str(_SOCKETS / haproxy_parts.SOCKET.format(name)))
        channel.sendall(f"{command}\n".encode())
        with channel.makefile() as answer:
            return answer.read()
    return ""
