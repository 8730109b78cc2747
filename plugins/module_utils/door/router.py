"""vllm-router, which pairs prefill and decode: its flags, and the settings of the router controller that runs it."""

from __future__ import annotations

import socket
import sys
import time
from pathlib import Path
from typing import TypedDict

from ..base.system import read_text
from ..contracts.door import MIB, ROUTER_METRICS_OFFSET, ROUTER_PORTS, Door, router_address, supervisor_of
from ..engine.client import HEALTH_PATH
from ..supervision.wire import ready_path

VERSION = "0.1.17"
VENV = Path(f"/opt/rackrail/vllm-router-{VERSION}")
_DAY = 86400
# A request that ends one engine must not be tried on the next, and one client's errors must not shut the others out.
_SWITCHES = ("--vllm-pd-disaggregation", "--disable-retries", "--disable-circuit-breaker")
_ESTABLISHED = "01"
# Long enough for HAProxy to have reloaded, and so to send no more.
_QUIET_SECONDS = 2
_STREAM_SECONDS = 600


class RouterSettings(TypedDict):
    """`ports` pairs each router port with its metrics port. `pools` has each worker's readiness URL."""

    argv: list[str]
    address: str
    ports: dict[str, int]
    pools: dict[str, dict[str, str]]


def is_installed() -> bool:
    return (VENV / "bin/vllm-router").exists()


def argv(service: str, door: Door) -> list[str]:
    """Without the port and the workers, which the router controller adds."""
    if not (router := door["router"]):
        return []
    address = router_address(service)
    options = {
        "host": address,
        "prometheus-host": address,
        "policy": router["policy"],
        "log-level": "error",
        "max-payload-size": door["body_limit"] * MIB,
        "request-timeout-secs": _DAY,
        "worker-startup-timeout-secs": 10,
        "worker-startup-check-interval": 1,
        "health-check-interval-secs": 5,
        "kv-connector": router["connector"],
        "vllm-discovery-address": router["discovery"],
    }
    words = [word for name, value in options.items() if value for word in (f"--{name}", str(value))]
    return ["vllm-router", *words, *_SWITCHES]


def router_settings(service: str, door: Door, program: str = str(VENV / "bin/vllm-router")) -> RouterSettings:
    def ready_url(engine: str) -> str:
        address, port = supervisor_of(engine)
        return (
            f"http://{address}:{port}{ready_path(service)}" if door["supervised"] else f"http://{engine}{HEALTH_PATH}"
        )

    pools = {"prefill": door["prefill"], "decode": door["engines"]}
    if door["router"] and door["router"]["discovery"]:
        pools = {}
    return {
        "argv": [program, *argv(service, door)[1:]],
        "address": router_address(service),
        "ports": {str(port): port + ROUTER_METRICS_OFFSET for port in ROUTER_PORTS},
        "pools": {pool: {f"http://{engine}": ready_url(engine) for engine in pools[pool]} for pool in pools},
    }


def connections(service: str, tcp_table: str) -> int:
    """How many the service's routers have open, by /proc/net/tcp."""
    address = int.from_bytes(socket.inet_aton(router_address(service)), sys.byteorder)
    listeners = {f"{address:08X}:{port:04X}" for port in ROUTER_PORTS}
    rows = (line.split() for line in tcp_table.splitlines()[1:])
    return sum(row[1] in listeners and row[3] == _ESTABLISHED for row in rows)


def await_streams(service: str) -> None:
    """For a router that gets no new requests. systemd would give its streams only 10 s."""
    last_busy = started = time.monotonic()
    while (now := time.monotonic()) < min(last_busy + _QUIET_SECONDS, started + _STREAM_SECONDS):
        if connections(service, read_text(Path("/proc/net/tcp")) or ""):
            last_busy = now
        time.sleep(0.5)
