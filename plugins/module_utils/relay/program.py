"""The relay's processes: one keeps the port open, and its workers serve it.

On SIGHUP the first runs its program again, as that now is on disk, with the port still open. That closes a pipe, upon
which the old workers take no more connections, and end when their streams have.
"""

# A program, not a module: it prints, forks and exits.
# pylint: disable=ansible-bad-function

from __future__ import annotations

import asyncio
import contextlib
import json
import os
import resource
import signal
import socket
import sys
import time
import traceback
from pathlib import Path

from .exchange import Exchange, Room, Settings
from .judging import Judge

SETTINGS = "settings.json"
_AWAITED = {signal.SIGHUP, signal.SIGCHLD}
_PAUSE_SECONDS = 0.1


def main(folder: Path, inherited: list[str]) -> None:
    signal.pthread_sigmask(signal.SIG_BLOCK, _AWAITED)
    resource.setrlimit(resource.RLIMIT_NOFILE, (resource.getrlimit(resource.RLIMIT_NOFILE)[1],) * 2)
    settings: Settings = json.loads((folder / SETTINGS).read_text())
    if inherited:
        listener = socket.socket(fileno=int(inherited[0]))
    else:
        listener = socket.create_server((settings["address"], settings["port"]), backlog=2**15)
    listener.setblocking(False)
    lifeline = os.pipe()
    workers: set[int] = set()
    while True:
        while len(workers) < settings["workers"]:
            workers.add(_start_worker(listener, lifeline, settings))
        if signal.sigwait(_AWAITED) == signal.SIGHUP:
            listener.set_inheritable(True)
            os.execv(sys.executable, [sys.executable, "-IB", str(folder), str(listener.fileno())])
        if lost := workers & _ended():
            print(f"rackrail: {len(lost)} of the relay's workers ended; starting others", flush=True)
            workers -= lost
            time.sleep(_PAUSE_SECONDS)


def _ended() -> set[int]:
    ended = set()
    with contextlib.suppress(ChildProcessError):
        while child := os.waitpid(-1, os.WNOHANG)[0]:
            ended.add(child)
    return ended


def _start_worker(listener: socket.socket, lifeline: tuple[int, int], settings: Settings) -> int:
    if worker := os.fork():
        return worker
    try:
        os.close(lifeline[1])
        # The kernel then clears away the children that judge large bodies.
        signal.signal(signal.SIGCHLD, signal.SIG_IGN)
        asyncio.run(_work(listener, lifeline[0], settings))
    except Exception:
        traceback.print_exc()
    finally:
        os._exit(0)


async def _work(listener: socket.socket, lifeline: int, settings: Settings) -> None:
    loop, retired = asyncio.get_running_loop(), asyncio.Event()
    judge, room = Judge(settings["limits"], settings["balance"]), Room(settings["memory"] * 2**20)
    exchanges: set[asyncio.Task[None]] = set()

    async def serve(connection: socket.socket) -> None:
        # asyncio does this only for sockets that it has made. Without it, tokens wait for each other.
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        reader, writer = await asyncio.open_connection(sock=connection)
        await Exchange(reader, writer, settings, judge, room).run()

    def accept() -> None:
        """One at a time, so that a burst is shared among the workers."""
        with contextlib.suppress(OSError):
            task = loop.create_task(serve(listener.accept()[0]))
            exchanges.add(task)
            task.add_done_callback(exchanges.discard)

    loop.add_reader(listener, accept)
    loop.add_reader(lifeline, retired.set)
    await retired.wait()
    loop.remove_reader(lifeline)
    loop.remove_reader(listener)
    listener.close()
    if exchanges:
        await asyncio.wait(exchanges)
