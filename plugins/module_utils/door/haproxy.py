"""HAProxy's configuration: only the inference API passes, only with a key, and only to a replica that is ready.

The frontend `api` checks the key and the path, and passes a request to the relay. The relay passes those that it admits
to the frontend `balancer`, which chooses a replica.
"""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

from ..contracts.door import (
    BALANCER_PORT,
    MIB,
    PING_PATH,
    RELAY_PORT,
    ROUTER_PORTS,
    Door,
    has_relay,
    router_address,
    supervisor_of,
)
from ..relay.affinity import CHOICE_HEADERS, HASHED
from ..relay.exchange import HOLD_SECONDS
from ..relay.refusals import NOT_INFERENCE, WRONG_KEY
from ..relay.routes import CHAT, COMPLETIONS, ENGINE_HEADER, MODELS, POST_PATHS, STORED_RESPONSE
from ..supervision.wire import READY, ready_path
from . import haproxy_parts as parts
from .haproxy_parts import NOT_READY_REPLY, refusal_reply

ROUTED_PATHS = (COMPLETIONS, CHAT)
_ALGORITHMS = {"round_robin": ["balance roundrobin"], "power_of_two": ["balance random(2)"]}
# The random choice draws from a ring, which is even only with many points for each server.
_WEIGHT = 64
# A replica keeps its prefixes while it has fewer requests than this share of the mean, plus the slack.
# hash-balance-factor has no slack, so with a few requests in flight it would send many away from their cache.
_LOAD_PERCENT, _LOAD_SLACK = 120, 4
_STARTS_DOWN = "load-server-state-from-file global"
# Both fit in HAProxy's buffer together, so a body under this size has arrived whole.
_SMALL_BODY, _SMALL_HEAD = 8192, 4096


_INFERENCE = (
    *(f"acl readable path {MODELS}", f"acl readable path_beg {MODELS}/"),
    f"acl readable path_reg '{STORED_RESPONSE['GET']}'",
    *(f"acl inference path {' '.join(POST_PATHS)}", f"acl inference path_reg '{STORED_RESPONSE['POST']}'"),
    "# METH_GET would let HEAD pass too.",
    f"http-request return {refusal_reply(404, NOT_INFERENCE)} unless {{ method GET }} readable || METH_POST inference",
)


def config_text(service: str, door: Door, folder: Path) -> str:
    """The keys' digests, the certificate and `states_text` are files in `folder`."""
    sections = {
        "global": [*parts.global_lines(f"door-{service}"), f"server-state-file {folder}/{service}.states"],
        "defaults": list(parts.DEFAULTS),
        "frontend api": [
            parts.bind(door["port"], folder / f"{service}.pem" if door["tls"] else None),
            *([*parts.cors(door.get("origins", [])), *_health(door)] if has_relay(door) else []),
            *(_key_check(folder / f"{service}.digests") if door["keyed"] else []),
            *("http-request del-header authorization", "http-request del-header x-api-key"),
        ],
    }
    for name, entries in (_inference if has_relay(door) else _ray)(service, door).items():
        sections.setdefault(name, []).extend(entries)
    return parts.text_of(sections)


def _health(door: Door) -> list[str]:
    needed = " { nbsrv(prefill) gt 0 } { nbsrv(router) gt 0 }" if door["router"] else ""
    return parts.health([f"{{ nbsrv({backend}) gt 0 }}{needed}" for backend in ("engines", "stalled_too")])


def states_text(service: str, door: Door) -> str:
    """Mark every server as down at the start. Otherwise HAProxy takes each for ready until its first check."""
    backends = {"engines": door["engines"]}
    if has_relay(door):
        backends["stalled_too"] = door["engines"]
    if door["router"]:
        backends |= {"prefill": door["prefill"], "router": _routers(service)}
    lines = ["1"]
    for backend, servers in backends.items():
        for number, server in enumerate(servers):
            address, __, port = server.partition(":")
            # The columns of `show servers state`, found by name.
            lines.append(f"0 {backend} 0 {_name(number)} {address} 0 0 {_WEIGHT} {_WEIGHT} 0 1 0 0 6 0 0 0 - {port} -")
    return "\n".join(lines) + "\n"


def _routers(service: str) -> list[str]:
    return [f"{router_address(service)}:{port}" for port in ROUTER_PORTS]


def _name(number: int) -> str:
    return f"server{number + 1}"


def _key_check(digests: Path) -> list[str]:
    known = f"sha2(256),hex,lower -f {digests}"
    return [
        # What follows "Bearer ". The fetch made for this needs HAProxy 2.5, and Ubuntu 22.04 has 2.4.
        f"acl keyed req.fhdr(authorization),bytes(7),{known}",
        f"acl keyed req.fhdr(x-api-key),{known}",
        f"http-request return {refusal_reply(401, WRONG_KEY)} hdr www-authenticate Bearer unless keyed",
    ]


def _inference(service: str, door: Door) -> dict[str, list[str]]:
    address = router_address(service)
    sections = {
        "frontend api": [*_INFERENCE, *parts.TO_THE_RELAY],
        **parts.relay_backends(address, "front door"),
        "frontend balancer": [f"bind {address}:{BALANCER_PORT}", *_readiness(door)],
        "backend engines": [_STARTS_DOWN, *_balancing(door), *_pool(service, door, door["engines"])],
        # A replica that makes no tokens may only be slow. It is better than none, and can still be asked by name.
        "backend stalled_too": [_STARTS_DOWN, *_pinning(door), *_pool(service, door, door["engines"])],
    }
    if door["supervised"]:
        sections["backend engines"].append(f"http-check expect status {READY}")
    if door["router"]:
        # In discovery mode only /health speaks of the pools.
        path = "/health" if door["router"]["discovery"] else "/readiness"
        servers = (f"server {_name(number)} {router}" for number, router in enumerate(_routers(service)))
        sections["backend prefill"] = [_STARTS_DOWN, *_pool(service, door, door["prefill"])]
        sections["backend router"] = [_STARTS_DOWN, f"option httpchk GET {path}", *servers]
    return sections


def _names(header: str, engine: str) -> str:
    return f"{{ req.hdr({header}) -m str {engine} }}"


def _readiness(door: Door) -> list[str]:
    refuse = f"http-request return {NOT_READY_REPLY} if"
    lines = [f"{refuse} {{ nbsrv(engines) eq 0 }} {{ nbsrv(stalled_too) eq 0 }}"]
    for number, engine in enumerate(door["engines"]):
        is_up = f"srv_is_up(stalled_too/{_name(number)})"
        lines.append(f"http-request set-var(txn.is_up) {is_up} if {_names(ENGINE_HEADER, engine)}")
    lines.append(f"{refuse} {{ req.hdr({ENGINE_HEADER}) -m found }} !{{ var(txn.is_up) -m bool }}")
    if door["router"]:
        lines.append(f"acl routed path {' '.join(ROUTED_PATHS)}")
        lines += [f"{refuse} {{ nbsrv(prefill) eq 0 }}", f"{refuse} routed {{ nbsrv(router) eq 0 }}"]
    return [
        *lines,
        "# This answers 100 Continue. Until then the relay keeps the body, and after a 503 it asks again.",
        "http-request wait-for-body time 30s at-least 1 if METH_POST",
        *(["use_backend router if routed"] if door["router"] else []),
        f"use_backend stalled_too if {{ nbsrv(engines) eq 0 }} || {{ req.hdr({ENGINE_HEADER}) -m found }}",
        "default_backend engines",
    ]


def _pinning(door: Door) -> list[str]:
    named = (f"use-server {_name(at)} if {_names(ENGINE_HEADER, engine)}" for at, engine in enumerate(door["engines"]))
    return [f"force-persist if {{ req.hdr({ENGINE_HEADER}) -m found }}", *named]


def _balancing(door: Door) -> list[str]:
    """The first `use-server` that names a server which is up decides. With none, the algorithm does."""
    servers = {_name(number): engine for number, engine in enumerate(door["engines"])}
    is_bounded = door["balance"] == "cache_aware"
    lines = list(_ALGORITHMS.get(door["balance"], []))
    if is_bounded:
        bound = f"be_conn,mul({_LOAD_PERCENT}),div(txn.ready),div(100),add({_LOAD_SLACK})"
        lines += ["http-request set-var(txn.ready) nbsrv", f"http-request set-var(txn.bound) {bound}"]
    if door["balance"] not in HASHED:
        return lines
    for header in CHOICE_HEADERS:
        for name, engine in servers.items():
            has_room = f" {{ srv_conn(engines/{name}),sub(txn.bound) lt 0 }}" if is_bounded else ""
            lines.append(f"use-server {name} if {_names(header, engine)}{has_room}")
    return lines


def _pool(service: str, door: Door, engines: Sequence[str]) -> list[str]:
    lines = [f"option httpchk GET {ready_path(service)}"] if door["supervised"] else []
    for number, engine in enumerate(engines):
        check = f" port {supervisor_of(engine)[1]}" if door["supervised"] else ""
        lines.append(f"server {_name(number)} {engine} weight {_WEIGHT}{check}")
    return lines


def _ray(service: str, door: Door) -> dict[str, list[str]]:
    """With no relay, HAProxy itself bounds a body and holds a request."""
    routes = door["routes"]
    too_large = refusal_reply(
        413, f"The body is over {door['body_limit']} MiB, which is the body_limit of the cluster."
    )
    unmeasured = refusal_reply(411, f"A body of {_SMALL_BODY} bytes or more needs a Content-Length.")
    return {
        "frontend api": [
            f"acl admitted path {' '.join([PING_PATH, *routes])}",
            *(f"acl admitted path_beg {route.rstrip('/')}/" for route in routes),
            f"http-request return {refusal_reply(404, 'No application has this route.')} unless admitted",
            f"http-request return {too_large} if {{ req.hdr_val(content-length) gt {door['body_limit'] * MIB} }}",
            *(f"acl ready srv_is_up(engines/{_name(number)})" for number in range(len(door["engines"]))),
            f"http-request return status 200 if {{ path {PING_PATH} }} ready",
            f"http-request return {NOT_READY_REPLY} if {{ path {PING_PATH} }}",
            "# HAProxy cannot count a chunked body that is larger than its buffer.",
            "acl chunked req.hdr(transfer-encoding) -m found",
            f"http-request wait-for-body time 30s at-least {_SMALL_BODY} if chunked",
            f"http-request return {unmeasured} if chunked {{ req.body_len ge {_SMALL_BODY} }}"
            f" || chunked {{ req.hdrs,length ge {_SMALL_HEAD} }}",
            "default_backend engines",
        ],
        "backend engines": [
            _STARTS_DOWN,
            *_pool(service, door, door["engines"]),
            "# Nothing listens there. After each refusal HAProxy waits `timeout connect`, and chooses again.",
            f"server hold {router_address(service)}:{RELAY_PORT} backup no-check",
            *("retries 2", f"timeout connect {HOLD_SECONDS / 2 * 1000:.0f}ms"),
        ],
    }
