"""Forwarding a port of this machine's loopback address to a port of a node."""

import contextlib
import socket
import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, TypedDict

from rackrail import ssh
from rackrail.errors import ClusterError, InputError, RackrailError
from rackrail.ssh.logins import Login, LoginRefused

if TYPE_CHECKING:
    from paramiko import Channel

    from rackrail.ssh.connection import Connection

_LOOPBACK = "127.0.0.1"
_RETRY_SECONDS, _RETRY_REFUSED_SECONDS = 1, 20
# How long a client that connects during an outage is kept waiting.
_WAIT_SECONDS = 15


@dataclass(frozen=True)
class Target:
    """The first of `logins` that can be reached is used. `if_closed` says what to do if nothing listens."""

    logins: Sequence[Login]
    port: int
    scheme: str = "http"
    path: str = ""
    if_closed: str = ""
    model: str | None = None
    api_key_file: str | None = None


class TunnelInfo(TypedDict):
    """`model` and `api_key_file` are for a service's endpoint, and otherwise None."""

    url: str
    local_port: int
    host: str
    remote_port: int
    model: str | None
    api_key_file: str | None


class Tunnel(contextlib.AbstractContextManager["Tunnel"]):
    """It carries connections in the background until it is closed, as by the end of a `with` block."""

    def __init__(self, target: Target, port: int | None = None, on_notice: Callable[[str], None] | None = None) -> None:
        self._target, self._notify = target, on_notice or (lambda _: None)
        self._closed, self._changed = threading.Event(), threading.Condition()
        self._was_open = True
        with contextlib.ExitStack() as on_failure:
            self._listener = on_failure.enter_context(_listen(port, target.port))
            self._connection = on_failure.enter_context(self._connect())
            if channel := self._open(self._connection):
                channel.close()
            on_failure.pop_all()
        local_port = self._listener.getsockname()[1]
        self.url = f"{target.scheme}://{_LOOPBACK}:{local_port}{target.path}"
        self.info: TunnelInfo = {
            "url": self.url,
            "local_port": local_port,
            "host": self._connection.login.name,
            "remote_port": target.port,
            "model": target.model,
            "api_key_file": target.api_key_file,
        }
        self._acceptor = threading.Thread(target=self._accept, daemon=True)
        self._acceptor.start()
        threading.Thread(target=self._keep_connected, daemon=True).start()

    def __exit__(self, *_: object) -> None:
        self.close()

    def wait(self) -> None:
        """Block until another thread closes the tunnel."""
        self._closed.wait()

    def close(self) -> None:
        with self._changed:
            self._closed.set()
            self._changed.notify_all()
        self._connection.close()
        self._acceptor.join()

    def _connect(self) -> "Connection":
        faults = []
        for login in self._target.logins:
            try:
                return ssh.connect(login)
            except ClusterError as error:
                faults.append(error)
        kind = LoginRefused if any(isinstance(fault, LoginRefused) for fault in faults) else ClusterError
        raise kind("\n".join(map(str, faults)))

    def _keep_connected(self) -> None:
        while not self._closed.wait(0.2):
            if not self._connection.alive and not self._closed.is_set():
                self._connection.close()
                self._notify(f"{self._connection.lost()} Connecting again.")
                self._reconnect()

    def _reconnect(self) -> None:
        told_of_refusal = False
        while not self._closed.is_set():
            try:
                connection = self._connect()
            except RackrailError as error:
                refused = isinstance(error, (LoginRefused, InputError))
                if refused and not told_of_refusal:
                    self._notify(str(error))
                    told_of_refusal = True
                self._closed.wait(_RETRY_REFUSED_SECONDS if refused else _RETRY_SECONDS)
                continue
            with self._changed:
                self._connection = connection
                self._changed.notify_all()
            if self._closed.is_set():
                connection.close()
            else:
                self._notify(f"Connected to {connection.login.name}.")
            return

    def _accept(self) -> None:
        with self._listener:
            # Closing a socket does not wake a thread that waits on it.
            self._listener.settimeout(0.2)
            while not self._closed.is_set():
                try:
                    client, _ = self._listener.accept()
                except TimeoutError:
                    continue
                except OSError:
                    self._closed.wait(0.1)  # Out of file descriptors, until a connection ends.
                    continue
                threading.Thread(target=self._carry, args=(client,), daemon=True).start()

    def _carry(self, client: socket.socket) -> None:
        with client, contextlib.suppress(ClusterError, OSError, EOFError):
            client.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            with self._changed:
                self._changed.wait_for(lambda: self._connection.alive or self._closed.is_set(), _WAIT_SECONDS)
            if channel := self._open(self._connection):
                with channel:
                    _relay(client, channel)

    def _open(self, connection: "Connection") -> "Channel | None":
        channel = connection.forward(self._target.port)
        with self._changed:
            has_just_closed, self._was_open = self._was_open and channel is None, channel is not None
        if has_just_closed:
            closed = f"{connection.login.name}: nothing listens on {_LOOPBACK} port {self._target.port}."
            self._notify(f"{closed} {self._target.if_closed}".strip())
        return channel


def _listen(asked: int | None, remote: int) -> socket.socket:
    if asked is None:
        with contextlib.suppress(OSError):
            return socket.create_server((_LOOPBACK, remote), backlog=socket.SOMAXCONN)
    try:
        return socket.create_server((_LOOPBACK, asked or 0), backlog=socket.SOMAXCONN)
    except (OSError, OverflowError) as error:
        raise InputError(f"Cannot listen on port {asked}: {error}. Give another --port, or none.") from None


def _relay(client: socket.socket, channel: "Channel") -> None:
    """Each direction ends alone, since a client may finish sending and still wait for the answer."""

    def upwards() -> None:
        with contextlib.suppress(OSError, EOFError):
            try:
                while data := client.recv(1 << 16):
                    channel.sendall(data)
                channel.shutdown_write()
            except OSError:
                # A reset must reach the engine, or it goes on generating for nobody.
                channel.close()

    sender = threading.Thread(target=upwards, daemon=True)
    sender.start()
    try:
        while data := channel.recv(1 << 16):
            client.sendall(data)
        client.shutdown(socket.SHUT_WR)
        while sender.is_alive() and not channel.closed:
            sender.join(0.5)
    finally:
        client.shutdown(socket.SHUT_RDWR)
