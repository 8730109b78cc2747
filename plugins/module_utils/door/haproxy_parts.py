"""What the HAProxy of a front door and that of the gateway have in common."""

from __future__ import annotations

import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path

from ..base.changes import Changes
from ..base.system import attempt, output
from ..contracts.door import RELAY_PORT
from ..relay.refusals import NO_ANSWER, NOT_READY, UNSENT_HEADER, Refusal
from ..relay.routes import HEALTH


def refusal_reply(status: int, message: str) -> str:
    return f"status {status} content-type application/json string '{Refusal(message, status=status).body().decode()}'"


SOCKET = "rackrail-{}.sock"
NOT_READY_REPLY = f"{refusal_reply(503, NOT_READY)} hdr retry-after 10 hdr {UNSENT_HEADER} 1"
DEFAULTS = (
    *("mode http", "log global", "option http-no-delay", "option abortonclose"),
    *("timeout connect 5s", "timeout check 5s", "timeout http-request 30s", "timeout http-keep-alive 10m"),
    "# An answer that is not streamed is silent until it is whole. Keep-alives find a node that has lost power.",
    *("timeout client 1d", "timeout server 1d", "option clitcpka"),
    *("option srvtcpka", "srvtcpka-idle 30s", "srvtcpka-intvl 10s", "srvtcpka-cnt 3"),
    "# The engine drops idle connections after 5 s, and a POST that meets such a drop cannot be sent again.",
    *("option http-server-close", "retries 3", "option redispatch 1", "balance leastconn"),
    "default-server check inter 500ms fastinter 100ms downinter 250ms rise 1 fall 2",
    *(f"http-error {NOT_READY_REPLY}", f"http-error {refusal_reply(502, NO_ANSWER)}"),
)
# Under half of what 65,536 descriptors allow, since each request comes in a second time, from the relay.
TO_THE_RELAY = ("maxconn 16000", "default_backend relay")


def global_lines(name: str) -> list[str]:
    return [
        *("user haproxy", "group haproxy", "log stdout format short daemon notice", "max-spread-checks 1ms"),
        "# Before 2.5, a reload needs this to hand the port over with no reset.",
        f"stats socket /run/{SOCKET.format(name)} mode 600 level admin expose-fd listeners",
    ]


def bind(port: int, pem: Path | None) -> str:
    return f"bind :{port}" + (f" ssl crt {pem} ssl-min-ver TLSv1.2 alpn http/1.1" if pem else "")


def relay_backends(address: str, owner: str) -> dict[str, list[str]]:
    reply = refusal_reply(503, f"The relay of the {owner} is not running.")
    return {
        "backend relay": [
            f"http-error {reply} hdr retry-after 10 hdr {UNSENT_HEADER} 1",
            "# Unchecked: a refused connection is tried again for 3 s, by when systemd has restarted the relay.",
            f"server relay {address}:{RELAY_PORT} no-check",
        ],
        "backend relay_health": [f"server relay {address}:{RELAY_PORT} fastinter 500ms fall 4"],
    }


def health(conditions: Sequence[str]) -> list[str]:
    """For load balancers, with no key: 200 if the relay listens and one of the conditions holds, else 503."""
    asked = f"METH_GET {{ path {HEALTH} }}"
    ready = (f"http-request return status 200 if {asked} {{ nbsrv(relay_health) gt 0 }} {one}" for one in conditions)
    # While the node is being closed for a reboot, so that clients do not wait on connections that will go.
    parting = "http-after-response set-header connection close if { nbsrv(relay_health) eq 0 }"
    return [*ready, f"http-request return status 503 if {asked}", parting]


def cors(origins: Sequence[str]) -> list[str]:
    """vLLM itself allows every origin, so its headers are taken away."""
    lines = [f"http-response del-header access-control-allow-{name}" for name in ("origin", "credentials")]
    if not origins:
        return lines
    named = ["-m found"] if "*" in origins else [f"-m str {origin}" for origin in origins]
    allowed = "hdr access-control-allow-methods GET,POST hdr access-control-max-age 600"
    allowed += " hdr access-control-allow-headers %[req.fhdr(access-control-request-headers)]"
    is_named = "if { var(txn.origin) -m found }"
    return [
        *lines,
        *(f"acl named_origin req.fhdr(origin) {match}" for match in named),
        "http-request set-var(txn.origin) req.fhdr(origin) if named_origin",
        f"http-request return status 204 {allowed} if METH_OPTIONS named_origin",
        f"http-after-response set-header access-control-allow-origin %[var(txn.origin)] {is_named}",
        f"http-after-response set-header access-control-expose-headers retry-after {is_named}",
        "http-after-response add-header vary origin",
    ]


def text_of(sections: Mapping[str, Sequence[str]]) -> str:
    lines = (line for name, entries in sections.items() for line in (name, *(f"  {entry}" for entry in entries)))
    return "\n".join(["# Written by Rackrail.", *lines]) + "\n"


def service_text(config: Path, identifier: str) -> str:
    return f"""\
Type=notify
ExecStart=/usr/sbin/haproxy -Ws -f {config}
ExecReload=/bin/kill -USR2 $MAINPID
SyslogIdentifier={identifier}
Restart=always
RestartSec=2
KillMode=mixed
SuccessExitStatus=143
LimitNOFILE=65536"""


def check(folder: Path, texts: Mapping[Path, str]) -> None:
    """HAProxy reads a draft of each file in `folder`, so that it is never left with one that it cannot start from."""
    with tempfile.TemporaryDirectory() as drafts:
        for path in (path for path in texts if path.parent == folder):
            Path(drafts, path.name).write_text(texts[path].replace(f" {folder}/", f" {drafts}/"))
        output(["haproxy", "-c", "-f", str(next(Path(drafts).glob("*.cfg")))])


def allow_any_port(changes: Changes) -> None:
    """SELinux lets HAProxy use only the web's usual ports."""
    if attempt(["getsebool", "haproxy_connect_any"]).stdout.strip().endswith("off"):
        changes.run("setsebool", "-P", "haproxy_connect_any", "on")
