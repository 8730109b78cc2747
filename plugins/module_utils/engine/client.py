"""Requests to an engine or a front door."""

from __future__ import annotations

import contextlib
import dataclasses
import http.client
import json
import re
import secrets
import ssl
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypedDict

from ..contracts.release import Probe, head_of
from ..relay.routes import ENGINE_HEADER
from .metrics import RankMetrics, readings_in

HEALTH_PATH = "/health"
_PEM_END = "-----END CERTIFICATE-----"
# OpenSSL's flag, which Python names only from 3.10 on.
_PARTIAL_CHAIN = 0x80000


class Answer(TypedDict):
    rank: int
    asked: str
    answer: str


class Unproven(Exception):
    pass


class WrongAnswer(Unproven):
    pass


@dataclass(frozen=True)
class Form:
    """A multipart body with one file."""

    fields: Mapping[str, str]
    file: bytes
    boundary: str = dataclasses.field(default_factory=lambda: secrets.token_hex(16))

    def encoded(self) -> bytes:
        parts = [(f'name="{name}"', value.encode()) for name, value in self.fields.items()]
        parts.append(('name="file"; filename="recording"', self.file))
        opening = f"--{self.boundary}\r\nContent-Disposition: form-data; "
        body = b"".join(f"{opening}{names}\r\n\r\n".encode() + content + b"\r\n" for names, content in parts)
        return body + f"--{self.boundary}--\r\n".encode()


@dataclass(frozen=True)
class Endpoint:
    """http.client, because it knows nothing of proxy variables. With a `certificate`, only that one is trusted.

    Under hybrid balancing a replica has several API `servers`, each with `ranks_each` ranks that it numbers from 0.
    """

    address: str
    port: int
    key: str | None = None
    timeout: float = 300
    engine: str | None = None
    certificate: str | None = None
    servers: tuple[str, ...] = ()
    ranks_each: int = 1

    def each_server(self) -> list[Endpoint]:
        """Through a front door, a server is chosen by its name in a header."""
        single = dataclasses.replace(self, servers=())
        if self.engine:
            port = self.engine.partition(":")[2]
            return [dataclasses.replace(single, engine=f"{address}:{port}") for address in self.servers] or [self]
        return [dataclasses.replace(single, address=address) for address in self.servers] or [self]

    def metrics(self) -> str:
        return "\n".join(server.request("/metrics")[1] for server in self.each_server())

    def context(self) -> int | None:
        """Ray Serve does not say."""
        models = self.json("/v1/models")["data"]
        return next((model["max_model_len"] for model in models if model.get("max_model_len")), None)

    def request(self, path: str, body: object = None, rank: int | None = None, method: str = "") -> tuple[int, str]:
        with self.reply(path, body, rank, method) as reply:
            return reply.status, reply.read().decode(errors="replace")

    @contextlib.contextmanager
    def reply(self, path: str, body: object, rank: int | None, method: str = "") -> Iterator[http.client.HTTPResponse]:
        """Leaving the block hangs up, and the engine then drops the request."""
        server = self
        if self.servers and rank is not None:
            # A rank beyond the last goes to the last server, which refuses it.
            number = min(rank // self.ranks_each, len(self.servers) - 1)
            server, rank = self.each_server()[number], rank - number * self.ranks_each
        content: bytes | None
        if isinstance(body, Form):
            headers, content = {"Content-Type": f"multipart/form-data; boundary={body.boundary}"}, body.encoded()
        else:
            headers, content = {"Content-Type": "application/json"}, None if body is None else json.dumps(body).encode()
        if self.key:
            headers["Authorization"] = f"Bearer {self.key}"
        if server.engine:
            headers[ENGINE_HEADER] = server.engine
        if rank is not None:
            headers["X-data-parallel-rank"] = str(rank)
        connection = server._connection()
        try:
            method = method or ("GET" if body is None else "POST")
            connection.request(method, path, content, headers)
            with connection.getresponse() as reply:
                yield reply
        except (OSError, http.client.HTTPException) as error:
            reason = f"no answer in {self.timeout:.0f} s" if "timed out" in str(error) else str(error)
            raise Unproven(f"{path} on {server.address}:{self.port}: {reason}") from error
        finally:
            connection.close()

    def status(self, path: str) -> int | None:
        """None if nothing answers."""
        with contextlib.suppress(Unproven):
            return self.request(path)[0]
        return None

    def _connection(self) -> http.client.HTTPConnection:
        if not self.certificate:
            return http.client.HTTPConnection(self.address, self.port, timeout=self.timeout)
        context = trusting_only(self.certificate)
        return http.client.HTTPSConnection(self.address, self.port, timeout=self.timeout, context=context)

    def json(self, path: str, body: object = None, rank: int | None = None) -> Any:
        status, text = self.request(path, body, rank)
        try:
            if status == 200:
                return json.loads(text)
        except ValueError:
            pass
        raise Unproven(f"{path} answered {status}: {text.strip()[:300]}")


def engine_of(probe: Probe, timeout: float) -> Endpoint:
    servers = tuple(address for __, address in probe["nodes"]) if probe.get("hybrid") else ()
    ranks_each = probe["ranks"] // max(len(servers), 1)
    return Endpoint(head_of(probe)[1], probe["engine_port"], timeout=timeout, servers=servers, ranks_each=ranks_each)


def trusting_only(chain: str) -> ssl.SSLContext:
    """The first certificate of a chain, under whatever name or address its server is reached."""
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.check_hostname = False
    context.verify_flags |= _PARTIAL_CHAIN
    context.load_verify_locations(cadata=first_certificate(chain))
    return context


def first_certificate(pem: str) -> str:
    """Of a chain, or of a certificate that is followed by its key."""
    return "".join(pem.partition(_PEM_END)[:2]) if _PEM_END in pem else ""


def is_up(engine: Endpoint, ready_path: str | None = None) -> bool:
    """That proves nothing yet: it only says when to begin asking. Ray Serve listens long before it has a model."""
    if ready_path:
        return engine.status(ready_path) == 200
    return all(server.status(HEALTH_PATH) is not None for server in engine.each_server())


def read_metrics(engine: Endpoint) -> dict[int, RankMetrics]:
    """A server that is silent does not hide the ranks of the others."""
    readings: dict[int, RankMetrics] = {}
    for server in engine.each_server():
        with contextlib.suppress(Unproven):
            readings.update(readings_in(server.metrics()))
    return readings


def contains(answer: str, expected: Sequence[str]) -> bool:
    """Whether the answer has each expected text, in order and as whole words, whatever the case."""
    position = 0
    for text in expected:
        before, after = (r"(?<!\w)" if re.match(r"\w", text) else ""), (r"(?!\w)" if re.search(r"\w$", text) else "")
        # Scripts that are written without spaces have no word boundaries to look for.
        found = re.compile(before + re.escape(text) + after, re.IGNORECASE | re.ASCII).search(answer, position)
        if not found:
            return False
        position = found.end()
    return True
