"""HAProxy's configuration: only the inference API passes, only with a key, and only to a replica that is ready."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

from ..answers import ENGINE_HEADER
from ..supervision.wire import ready_path
from .description import MIB, PING_PATH, ROUTER_PORTS, Door, router_address, watch_of

# Matched exactly, before any decoding, so there is no other spelling by which to reach the engine's other routes.
GET_PATHS = ("/v1/models",)
ROUTED_PATHS = ("/v1/completions", "/v1/chat/completions")
POST_PATHS = (
    *(*ROUTED_PATHS, "/v1/responses", "/v1/messages", "/v1/messages/count_tokens"),
    *("/v1/embeddings", "/v1/score", "/v1/rerank", "/v1/audio/transcriptions", "/v1/audio/translations"),
)
_DEFAULTS = (
    *("mode http", "log global", "option http-no-delay", "option abortonclose"),
    *("timeout connect 5s", "timeout check 5s", "timeout http-request 30s", "timeout http-keep-alive 10m"),
    "# An answer that is not streamed is silent until it is whole. Keep-alives find a node that has lost power.",
    *("timeout client 1d", "timeout server 1d", "option clitcpka"),
    *("option srvtcpka", "srvtcpka-idle 30s", "srvtcpka-intvl 10s", "srvtcpka-cnt 3"),
    "# The engine drops idle connections after 5 s, and a POST that meets such a drop cannot be sent again.",
    *("option http-server-close", "retries 3", "option redispatch 1", "balance leastconn"),
    "default-server check inter 500ms fastinter 100ms rise 1 fall 2",
)


def _refusal(status: int, message: str) -> str:
    body = f'{{"error": {{"message": "{message}", "code": {status}}}}}'
    return f"status {status} content-type application/json string '{body}'"


_NOT_READY = f"{_refusal(503, 'No replica is ready.')} hdr retry-after 10"
_INFERENCE = (
    f"acl readable path {' '.join(GET_PATHS)}",
    f"acl inference path {' '.join(POST_PATHS)}",
    f"http-request return {_refusal(404, 'Not part of the inference API.')}"
    " unless METH_GET readable || METH_POST inference",
)


def config_text(service: str, door: Door, digests: Path, certificate: Path) -> str:
    sections = {
        "global": [
            *("user haproxy", "group haproxy", "log stdout format short daemon notice"),
            "# Before 2.5, a reload needs this to hand the port over with no reset.",
            f"stats socket /run/rackrail-door-{service}.sock mode 600 level user expose-fd listeners",
        ],
        "defaults": [*_DEFAULTS, f"http-error {_NOT_READY}"],
        "frontend api": [
            f"bind :{door['port']}" + (f" ssl crt {certificate} ssl-min-ver TLSv1.2 alpn http/1.1" * door["tls"]),
            *(_key_check(digests) if door["keyed"] else []),
            *_admission(door),
            *_routing(door),
        ],
        "backend engines": _pool(service, door["engines"], supervised=door["supervised"]),
    }
    if door["prefill"]:
        sections["backend prefill"] = _pool(service, door["prefill"], supervised=door["supervised"])
    if door["router"]:
        # In discovery mode only /health speaks of the pools.
        path = "/health" if door["router"]["discovery"] else "/readiness"
        servers = (f"server router{port} {router_address(service)}:{port}" for port in ROUTER_PORTS)
        sections["backend router"] = [f"option httpchk GET {path}", *servers]
    lines = (line for name, own in sections.items() for line in (name, *(f"  {entry}" for entry in own)))
    return "\n".join(["# Written by Rackrail.", *lines]) + "\n"


def _key_check(digests: Path) -> list[str]:
    known = f"sha2(256),hex,lower -f {digests}"
    return [
        # What follows "Bearer ". The fetch made for this needs HAProxy 2.5, and Ubuntu 22.04 has 2.4.
        f"acl keyed req.fhdr(authorization),bytes(7),{known}",
        f"acl keyed req.fhdr(x-api-key),{known}",
        f"http-request return {_refusal(401, 'The API key is missing or wrong.')} hdr www-authenticate Bearer"
        " unless keyed",
    ]


def _admission(door: Door) -> list[str]:
    too_large = _refusal(413, f"The body is over {door['body_limit']} MiB.")
    return [
        *(_applications(door["routes"]) if "routes" in door else _INFERENCE),
        f"http-request return {too_large} if {{ req.hdr_val(content-length) gt {door['body_limit'] * MIB} }}",
        *("http-request del-header authorization", "http-request del-header x-api-key"),
    ]


def _applications(routes: Sequence[str]) -> list[str]:
    lines = [f"acl admitted path {' '.join([PING_PATH, *routes])}"]
    lines += [f"acl admitted path_beg {route.rstrip('/')}/" for route in routes]
    return [
        *lines,
        f"http-request return {_refusal(404, 'No application has this route.')} unless admitted",
        f"http-request return status 200 if {{ path {PING_PATH} }} {{ nbsrv(engines) gt 0 }}",
    ]


def _routing(door: Door) -> list[str]:
    pools = ["engines", *(["prefill"] if door["prefill"] else [])]
    lines = [f"http-request return {_NOT_READY} if {{ nbsrv({pool}) eq 0 }}" for pool in pools]
    if door["router"]:
        lines.append(f"acl routed path {' '.join(ROUTED_PATHS)}")
        if door["prefill"]:
            lines.append("use_backend router if routed")
        else:
            # Without the router, the least busy replica is asked.
            lines.append(
                f"use_backend router if routed {{ nbsrv(router) gt 0 }} !{{ req.hdr({ENGINE_HEADER}) -m found }}"
            )
    return [*lines, "default_backend engines"]


def _pool(service: str, engines: Sequence[str], *, supervised: bool) -> list[str]:
    lines = [f"option httpchk GET {ready_path(service)}"] if supervised else []
    asked = {f"engine{number}": f"{{ req.hdr({ENGINE_HEADER}) -m str {own} }}" for number, own in enumerate(engines, 1)}
    lines += [f"http-request return {_NOT_READY} if {test} !{{ srv_is_up({name}) }}" for name, test in asked.items()]
    lines += [f"use-server {name} if {test}" for name, test in asked.items()]
    for name, engine in zip(asked, engines):
        lines.append(f"server {name} {engine}" + (f" port {watch_of(engine)[1]}" if supervised else ""))
    return lines
