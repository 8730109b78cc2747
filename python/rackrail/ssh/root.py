"""Running a command on a node as root, for no longer than we listen to it."""

import shlex
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from rackrail.errors import ClusterError
from rackrail.printable import one_line
from rackrail.ssh.logins import LoginRefused

if TYPE_CHECKING:
    from paramiko import Channel

    from rackrail.ssh.connection import Connection

_PROMPT, _READY = "[rackrail-password]", "[rackrail-ready]"
# With no terminal, sshd signals nothing when the client goes. It does close standard input, so that ends the command.
_TETHER = (
    f'echo "{_READY}" >&2; exec 3<&0; "$@" </dev/null & job=$!; '
    '{ while read -r _; do :; done; kill "$job"; } <&3 >/dev/null 2>&1 & tether=$!; '
    'wait "$job"; status=$?; kill "$tether" 2>/dev/null; exit "$status"'
)
_SUDO_SECONDS = 60


def lines_as_root(connection: "Connection", argv: Sequence[str]) -> Iterator[bytes]:
    """The command's output, as it comes. A failure raises ClusterError."""
    command = _sudo(connection) + shlex.join(["sh", "-c", _TETHER, "sh", *argv])
    with connection.session(command) as channel:
        stderr, rest = _become(connection, channel), b""
        while data := channel.recv(1 << 16):
            *lines, rest = (rest + data).split(b"\n")
            yield from lines
        status = channel.recv_exit_status()
        if status == -1:
            raise connection.lost()
        if status:
            stderr += channel.makefile_stderr("rb").read()
            raise ClusterError(f"{connection.login.name}: {argv[0]} failed: {one_line(stderr) or f'status {status}'}.")
        if rest:
            yield rest


def _sudo(connection: "Connection") -> str:
    login, user = connection.login, connection.login.become_user or "root"
    if login.become_method is None or connection.config.user == user:
        return ""
    if login.become_method != "sudo":
        cause = f"ansible_become_method is {login.become_method}, and this command can only use sudo"
        raise LoginRefused(f"{login.name}: {cause}.\n  Use sudo, or log in as root.")
    asking = ["-S", "-p", _PROMPT] if login.become_pass else ["-n"]
    return f"{login.become_exe or 'sudo'} {shlex.join([*asking, '-u', user])} "


def _become(connection: "Connection", channel: "Channel") -> bytes:
    """Answer sudo's prompt, once, and return what has come on standard error since the command began."""
    stderr, answered = b"", False
    channel.settimeout(_SUDO_SECONDS)
    while _READY.encode() not in stderr:
        data = channel.recv_stderr(4096)
        stderr += data
        prompts = stderr.count(_PROMPT.encode())
        if not data and channel.recv_exit_status() == -1:
            raise connection.lost()
        if not data or prompts > 1:
            cause = one_line(stderr.replace(_PROMPT.encode(), b"")) or "no reason given"
            fix = "Check sudo's password (-K or ansible_become_password), and that sudo works without a terminal."
            raise LoginRefused(f"{connection.login.name}: cannot become root: {cause}.\n  {fix}")
        if prompts and not answered:
            channel.sendall(f"{connection.login.become_pass}\n".encode())
            answered = True
    channel.settimeout(None)
    return stderr.partition(_READY.encode())[2]
