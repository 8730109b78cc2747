"""The one process that renews a run's locks. No task can: after a failure or a kill, Ansible runs no more of them."""

import contextlib
import fcntl
import json
import os
import resource
import signal
import socket
import time
from collections.abc import Callable
from pathlib import Path
from typing import NoReturn, TypedDict

from ...module_utils.base import run_lock
from . import run_identity
from .lock_renewals import Execute, Renewals


class Login(TypedDict):
    """How to reach a node. `connection` and `become` are each a plugin's name and its options."""

    host: str
    pipelines: bool
    context: dict[str, object]
    connection: tuple[str, object]
    become: tuple[str, object] | None


Connect = Callable[[Login], Execute]

_SOCKET = "rackrail-renewer"
_TICK_SECONDS = 0.1


def enrol(folder: Path, run: run_lock.Run, login: Login, connect: Connect) -> None:
    """Hand a node to the renewer, which the first caller starts. `folder` is the run's own, and closed to others.

    A login may hold passwords, so it goes through a socket and into no file.
    """
    with (folder / f"{_SOCKET}.lock").open("w") as guard, socket.socket(socket.AF_UNIX) as line:
        fcntl.flock(guard, fcntl.LOCK_EX)
        start = Path.cwd()
        # The whole path may be too long for a socket's address.
        with contextlib.chdir(folder):
            if line.connect_ex(_SOCKET) != 0:
                Path(_SOCKET).unlink(missing_ok=True)
                with socket.create_server(_SOCKET, family=socket.AF_UNIX) as listener:
                    if os.fork() == 0:
                        _serve(listener, start, run, connect)
                line.connect(_SOCKET)
        line.sendall(json.dumps(login).encode() + b"\n")
        if not line.recv(1):
            raise ConnectionError("the process that renews the lock has ended")


def _serve(listener: socket.socket, start: Path, run: run_lock.Run, connect: Connect) -> NoReturn:
    try:
        _detach(listener.fileno())
        os.chdir(start)
        renewals = Renewals(run)
        listener.settimeout(_TICK_SECONDS)
        while not run_identity.has_ended(run):
            # A worker may be killed halfway through its message.
            with contextlib.suppress(OSError, ValueError), listener.accept()[0] as line:
                line.settimeout(5)
                with line.makefile() as stream:
                    login = json.loads(stream.readline())
                renewals.add(login["host"], connect(login), time.monotonic())
                line.sendall(b"\n")
            renewals.renew(time.monotonic())
        # By then every lock has lapsed.
        signal.alarm(run_lock.EXPIRY_SECONDS)
        while not renewals.release(time.monotonic()):
            time.sleep(_TICK_SECONDS)
    finally:
        os._exit(0)


def _detach(kept: int) -> None:
    """Whoever reads Ansible's output waits until the last process has closed it."""
    os.setsid()
    for number in (signal.SIGTERM, signal.SIGINT, signal.SIGALRM):
        signal.signal(number, signal.SIG_DFL)
    nowhere = os.open(os.devnull, os.O_RDWR)
    for descriptor in map(int, os.listdir("/dev/fd")):  # noqa: PTH208 - these are numbers, not paths.
        if descriptor != kept:
            os.dup2(nowhere, descriptor)
    # Each call to a node takes several.
    with contextlib.suppress(ValueError, OSError):
        most = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
        resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))
