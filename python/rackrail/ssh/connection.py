"""One SSH connection, direct or through a proxy, that notices when its node has gone silent."""

import contextlib
import logging
import socket
import subprocess
import tempfile
import threading
from collections.abc import Iterator

from paramiko import Channel, ChannelException, SSHException, Transport
from paramiko.common import OPEN_FAILED_ADMINISTRATIVELY_PROHIBITED

from rackrail.errors import ClusterError
from rackrail.printable import one_line
from rackrail.ssh.config import SshConfig
from rackrail.ssh.host_keys import KnownKeys
from rackrail.ssh.identities import authenticate
from rackrail.ssh.logins import Login, LoginRefused

# Without a handler, Python prints paramiko's tracebacks. The same faults reach us as exceptions.
logging.getLogger("paramiko").addHandler(logging.NullHandler())

_FAULTS = (SSHException, OSError, EOFError)
# sshd begins to drop connections when ten are logging in at once, and all nodes may share one bastion.
_THROUGH_PROXY = threading.Semaphore(8)


class Connection(contextlib.AbstractContextManager["Connection"]):
    def __init__(self, login: Login) -> None:
        self.login, self.config = login, SshConfig(login)
        self._closed, self._closing = threading.Event(), threading.Lock()
        self._proxy: subprocess.Popen[bytes] | None = None
        proxy = self.config.proxy_argv()
        with contextlib.ExitStack() as opened:
            self._opened = opened
            with _THROUGH_PROXY if proxy else contextlib.nullcontext():
                self._log_in(proxy)
            self._opened = opened.pop_all()
        threading.Thread(target=self._watch, daemon=True).start()

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._closed.set()
        with self._closing:
            self._opened.close()

    @property
    def alive(self) -> bool:
        return self._transport.is_active()

    def lost(self) -> ClusterError:
        return ClusterError(f"{self.login.name}: the SSH connection was lost.")

    @contextlib.contextmanager
    def session(self, command: str) -> Iterator[Channel]:
        try:
            with self._transport.open_session(timeout=self.config.timeout) as channel:
                channel.exec_command(command)
                yield channel
        except _FAULTS as error:
            if not self.alive:
                raise self.lost() from error
            raise ClusterError(f"{self.login.name}: cannot run a command: {error or 'no answer'}.") from error

    def forward(self, port: int) -> Channel | None:
        """A channel to a port on the node's loopback address, or None if nothing listens there."""
        try:
            return self._transport.open_channel(
                "direct-tcpip", ("127.0.0.1", port), ("127.0.0.1", 0), timeout=self.config.timeout
            )
        except _FAULTS as error:
            if isinstance(error, ChannelException) and error.code == OPEN_FAILED_ADMINISTRATIVELY_PROHIBITED:
                fix = "Set AllowTcpForwarding to yes or local in its sshd_config, and see PermitOpen."
                raise LoginRefused(f"{self.login.name}: its sshd forwards no ports.\n  {fix}") from None
            if not self.alive:
                raise self.lost() from error
            return None

    def _log_in(self, proxy: list[str] | None) -> None:
        config = self.config
        try:
            known = KnownKeys(config)
            self._transport = transport = Transport(self._start(proxy) if proxy else self._dial())
            self._opened.callback(transport.close)
            # A node has keys of several kinds, and must show one that is on record.
            options = transport.get_security_options()
            options.key_types = sorted(options.key_types, key=known.has_kind, reverse=True)
            transport.banner_timeout = config.timeout
            transport.start_client(timeout=2 * config.timeout)
            unchanged = known.check(transport.get_remote_server_key())
            # Like ssh, give no password to a node whose key has changed, even with checking off.
            authenticate(transport, config, self.login.password if unchanged else None)
        except _FAULTS as error:
            cause = one_line(str(getattr(error, "strerror", None) or error).encode()) or "it hung up"
            fix = "Check that the node is up, and its ansible_host and ansible_port."
            if self._proxy:
                self._proxy_stderr.seek(0)
                if stderr := one_line(self._proxy_stderr.read()):
                    cause = f"the bastion's ssh says: {stderr}"
                fix += " Plain `ssh` must reach the bastion with no question about a key or a password."
            where = f"{config.host} port {config.port}"
            raise ClusterError(f"{self.login.name}: cannot reach {where}: {cause}.\n  {fix}") from error

    def _dial(self) -> socket.socket:
        line = socket.create_connection((self.config.host, self.config.port), self.config.timeout)
        # Tokens are small, and would otherwise wait for one another.
        line.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        return self._opened.enter_context(line)

    def _start(self, argv: list[str]) -> socket.socket:
        """paramiko's ProxyCommand uses no shell, and spins when its program ends."""
        ours, theirs = socket.socketpair()
        self._opened.enter_context(ours)
        self._proxy_stderr = self._opened.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
        with theirs:
            # Away from the terminal, it can ask no question, and Ctrl-C leaves it to us to end it.
            self._proxy = subprocess.Popen(
                argv, stdin=theirs.fileno(), stdout=theirs.fileno(), stderr=self._proxy_stderr, start_new_session=True
            )
        self._opened.callback(self._proxy.wait)
        self._opened.callback(self._proxy.kill)
        return ours

    def _watch(self) -> None:
        """A node that loses power closes nothing, and paramiko's own keepalive waits for no answer."""
        interval = int(self.config.get("serveraliveinterval")) or 5
        patience = interval * (int(self.config.get("serveralivecountmax")) or 3)
        while not self._closed.wait(interval) and self.alive:
            deadline = threading.Timer(patience, self.close)
            deadline.daemon = True
            deadline.start()
            with contextlib.suppress(*_FAULTS):
                self._transport.global_request("keepalive@openssh.com", wait=True)
            deadline.cancel()
