"""The gateway's HAProxy.

The frontend `api` ends TLS and passes a request to the relay. The relay names a service to the frontend `balancer`,
which chooses one of that service's doors. Keys and models are the relay's alone, so a change to them leaves HAProxy be.
"""

from __future__ import annotations

from pathlib import Path

from ..base.system import digest
from ..contracts.door import BALANCER_PORT, RELAY_PORT
from ..contracts.gateway import CLIENT_HEADER, LOOPBACK, METRICS_PORT, SERVICE_HEADER, Gateway, Upstream
from ..door import haproxy_parts as parts
from ..relay.routes import HEALTH

PEM = "gateway.pem"


def trust_file(door: Upstream, folder: Path) -> Path:
    return folder / f"trust-{digest([door['trust'], door['name']])}.crt"


def config_text(gateway: Gateway, folder: Path) -> str:
    backends = {name: f"doors:{name}" for name, offer in gateway["services"].items() if offer["doors"]}
    sections = {
        "global": parts.global_lines("gateway"),
        "defaults": list(parts.DEFAULTS),
        "frontend api": [
            parts.bind(gateway["port"], folder / PEM if gateway["tls"] else None),
            *parts.cors(gateway["origins"]),
            *parts.health([f"{{ nbsrv({backend}) gt 0 }}" for backend in backends.values()]),
            f"http-request set-header {CLIENT_HEADER} %[src]",
            *parts.TO_THE_RELAY,
        ],
        **parts.relay_backends(LOOPBACK, "gateway"),
        "frontend balancer": [
            f"bind {LOOPBACK}:{BALANCER_PORT}",
            *(f"use_backend {to} if {{ req.hdr({SERVICE_HEADER}) -m str {name} }}" for name, to in backends.items()),
        ],
    }
    for name, backend in backends.items():
        servers = (_server(number, door, folder) for number, door in enumerate(gateway["services"][name]["doors"]))
        sections[f"backend {backend}"] = [
            f"http-request del-header {SERVICE_HEADER}",
            *(f"option httpchk GET {HEALTH}", "timeout connect 2s", *servers),
        ]
    if gateway["scrapers"]:
        sections["listen metrics"] = [
            f"bind :{METRICS_PORT}",
            *(f"acl scraper src {network}" for network in gateway["scrapers"]),
            "tcp-request connection reject unless scraper",
            "http-request set-uri /metrics",
            f"server relay {LOOPBACK}:{RELAY_PORT} no-check",
        ]
    return parts.text_of(sections)


def _server(number: int, door: Upstream, folder: Path) -> str:
    tls = f" ssl verify required ca-file {trust_file(door, folder)}" if door["trust"] else ""
    name = f" verifyhost {door['name']}" if door["name"] else ""
    return f"server door{number + 1} {door['address']}:{door['port']}{tls}{name}"
