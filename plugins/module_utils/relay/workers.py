"""A relay's processes: one keeps the port open, and its workers serve it.

On SIGHUP the first runs its program again, as that now is on disk, with the port still open. Once the new program has
loaded it closes a pipe, upon which the old workers take no more connections, and end when their streams have.
"""

# A program, not a module: it prints, forks and exits.
# pylint: disable=ansible-bad-function

from __future__ import annotations

import asyncio
import contextlib
import os
import resource
import signal
import socket
import sys
import time
import traceback
from collections.abc import Callable, Coroutine, Sequence
from dataclasses import dataclass
from typing import Any, NoReturn

_AWAITED = {signal.SIGHUP, signal.SIGCHLD}
_PAUSE_SECONDS, _CHORES_SECONDS = 0.1, 5


@dataclass(frozen=True)
class Port:
    listener: socket.socket
    lifeline: int

    async def accept(self, serve: Callable[[socket.socket], Coroutine[Any, Any, None]]) -> None:
        """Return once this worker has been retired, and each `serve` has returned."""
        loop, retired = asyncio.get_running_loop(), asyncio.Event()
        serving: set[asyncio.Task[None]] = set()

        def accept_one() -> None:
            """One at a time, so that a burst is shared among the workers."""
            with contextlib.suppress(OSError):
                connection = self.listener.accept()[0]
                # asyncio does this only for sockets that it has made. Without it, tokens wait for each other.
                connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                serving.add(task := loop.create_task(serve(connection)))
                task.add_done_callback(serving.discard)

        loop.add_reader(self.listener, accept_one)
        loop.add_reader(self.lifeline, retired.set)
        await retired.wait()
        loop.remove_reader(self.lifeline)
        loop.remove_reader(self.listener)
        self.listener.close()
        if serving:
            await asyncio.wait(serving)


Work = Callable[[Port], Coroutine[Any, Any, None]]


def keep(
    address: tuple[str, int],
    count: int,
    work: Work,
    inherited: Sequence[str],
    chores: Callable[[], None] = lambda: None,
) -> NoReturn:
    """`inherited` are the program's arguments. `chores` are done every few seconds, and when a worker has ended."""
    signal.pthread_sigmask(signal.SIG_BLOCK, _AWAITED)
    resource.setrlimit(resource.RLIMIT_NOFILE, (resource.getrlimit(resource.RLIMIT_NOFILE)[1],) * 2)
    listener = socket.socket(fileno=int(inherited[0])) if inherited else socket.create_server(address, backlog=2**15)
    listener.setblocking(False)
    for old_lifeline in inherited[1:]:
        os.close(int(old_lifeline))
    lifeline, our_end = os.pipe()
    workers: set[int] = set()
    while True:
        while len(workers) < count:
            workers.add(_start_worker(work, Port(listener, lifeline), our_end))
        received = signal.sigtimedwait(_AWAITED, _CHORES_SECONDS)
        if received and received.si_signo == signal.SIGHUP:
            kept = (listener.fileno(), our_end)
            for descriptor in kept:
                os.set_inheritable(descriptor, True)
            os.execv(sys.executable, [sys.executable, "-IB", sys.argv[0], *map(str, kept)])
        if lost := workers & _ended():
            print(f"rackrail: {len(lost)} of the relay's workers ended; starting others", flush=True)
            workers -= lost
            time.sleep(_PAUSE_SECONDS)
        chores()


def _ended() -> set[int]:
    ended = set()
    with contextlib.suppress(ChildProcessError):
        while child := os.waitpid(-1, os.WNOHANG)[0]:
            ended.add(child)
    return ended


def _start_worker(work: Work, port: Port, our_end: int) -> int:
    if worker := os.fork():
        return worker
    try:
        os.close(our_end)
        # The kernel then clears away the children that judge large bodies.
        signal.signal(signal.SIGCHLD, signal.SIG_IGN)
        asyncio.run(work(port))
    except Exception:
        traceback.print_exc()
    finally:
        os._exit(0)
