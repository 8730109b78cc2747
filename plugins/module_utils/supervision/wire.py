"""How supervisors ask each other for their state. There are no commands.

Both the question and the answer are signed with the replica's token, over a number that the asker picks, so an
answer can be neither forged nor replayed. Only `/ready/SERVICE`, for the front doors, needs no signature.
"""

from __future__ import annotations

import hashlib
import hmac
import json
import secrets
import socketserver
import threading
from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler

from ..engine.client import Endpoint, Unproven
from .state import State

# The answers to `/ready/SERVICE`. A stalled replica may only be slow, so it gets requests while no other is ready.
READY, STALLED, NOT_READY = 200, 202, 503


@dataclass(frozen=True)
class Silence:
    """`is_certain` when the node itself says that nothing listens."""

    reason: str
    is_certain: bool = False


def ready_path(service: str) -> str:
    return f"/ready/{service}"


def _signature(token: str, *parts: str) -> str:
    return hmac.new(token.encode(), json.dumps(parts).encode(), hashlib.sha256).hexdigest()


def _is_signed(signature: str, token: str, *parts: str) -> bool:
    return bool(token) and hmac.compare_digest(signature.encode(), _signature(token, *parts).encode())


def ask(address: str, port: int, token: str, timeout: float) -> State | Silence:
    nonce = secrets.token_hex(16)
    try:
        path = f"/state/{nonce}/{_signature(token, 'ask', address, nonce)}"
        signature, __, body = Endpoint(address, port, timeout=timeout).request(path)[1].partition("\n")
    except Unproven as failure:
        if isinstance(failure.__cause__, ConnectionRefusedError):
            return Silence("its supervisor is not running", is_certain=True)
        return Silence(f"it does not answer on {address} port {port}")
    if not _is_signed(signature, token, "tell", address, nonce, body):
        return Silence(f"what answers on {address} port {port} does not have the replica's token")
    state: State = json.loads(body)
    return state


def ask_all(addresses: Mapping[str, str], port: int, token: str, timeout: float) -> dict[str, State | Silence]:
    with ThreadPoolExecutor(64) as pool:
        return dict(zip(addresses, pool.map(lambda address: ask(address, port, token, timeout), addresses.values())))


class _Server(socketserver.ThreadingTCPServer):
    allow_reuse_address = daemon_threads = True
    request_queue_size = 1024

    def handle_error(self, *__: object) -> None:
        """A health check hangs up as soon as it has its status."""


def serve(
    address: str,
    port: int,
    *,
    service: str,
    token: Callable[[], str],
    state: Callable[[], State],
    readiness: Callable[[], int],
    bind: str = "",
) -> socketserver.TCPServer:
    def reply_to(path: str, asked_at: str) -> tuple[int, str]:
        if path == ready_path(service):
            # While the rails change a node has two addresses, and its engine listens on one.
            return readiness() if asked_at == address else NOT_READY, ""
        nonce, __, signature = path.removeprefix("/state/").partition("/")
        if not _is_signed(signature, token(), "ask", address, nonce):
            return 403, ""
        body = json.dumps(state())
        return 200, f"{_signature(token(), 'tell', address, nonce, body)}\n{body}"

    class Handler(BaseHTTPRequestHandler):
        timeout = 10

        def do_GET(self) -> None:
            status, text = reply_to(self.path, self.connection.getsockname()[0])
            self.wfile.write(f"HTTP/1.0 {status} -\r\nContent-Length: {len(text)}\r\n\r\n{text}".encode())

        def log_message(self, *__: object) -> None:
            pass

    server = _Server((bind, port), Handler)
    threading.Thread(target=server.serve_forever, args=(0.1,), daemon=True).start()
    return server
