"""Long-lived SSH connections to the nodes, made with the settings that Ansible would use."""

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from rackrail.ssh.logins import Login
from rackrail.ssh.root import lines_as_root

if TYPE_CHECKING:
    from rackrail.ssh.connection import Connection


def connect(login: Login) -> "Connection":
    # Importing paramiko would slow the start of every verb that does not use it.
    from rackrail.ssh.connection import Connection  # noqa: PLC0415

    return Connection(login)


def run_as_root(login: Login, argv: Sequence[str]) -> Iterator[bytes]:
    """The output of one command, over a connection of its own."""
    with connect(login) as connection:
        yield from lines_as_root(connection, argv)
