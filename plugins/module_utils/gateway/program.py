"""The gateway's relay, as a program."""

# A program, not a module: it prints.
# pylint: disable=ansible-bad-function

from __future__ import annotations

import asyncio
import contextlib
import json
import logging
import os
import socket
import sqlite3
import time
from pathlib import Path

from ..contracts.gateway import CLIENT_HEADER, SETTINGS_HEADER
from ..monitoring.exporter import exposition
from ..relay import workers
from ..relay.judging import Judge
from ..relay.room import Room
from .accounts import Accounts, prune_logs
from .directory import Settings, hash_of
from .doors import LONGEST_HEADER, Doors
from .exchange import Exchange, Worker
from .ledger import Ledger

with contextlib.suppress(ImportError):
    from aiohttp import web
    from aiohttp.http import HttpProcessingError

SETTINGS = "settings.json"
_FEWEST_WORKERS, _MOST_WORKERS = 2, 8


def main(folder: Path, inherited: list[str]) -> None:
    text = (folder / SETTINGS).read_text()
    settings: Settings = json.loads(text)
    count = settings["workers"] or min(max(len(os.sched_getaffinity(0)), _FEWEST_WORKERS), _MOST_WORKERS)
    # The parser's complaint about a request quotes it.
    logging.getLogger("aiohttp.server").addFilter(
        lambda record: not (record.exc_info and isinstance(record.exc_info[1], HttpProcessingError))
    )

    def chores() -> None:
        children = Path(f"/proc/self/task/{os.getpid()}/children").read_text().split()
        try:
            with contextlib.closing(Ledger(Path(settings["ledger"]))) as ledger:
                ledger.tidy(list(map(int, children)), time.time())
            prune_logs(Path(settings["logs"]), settings["log_days"])
        except (sqlite3.Error, OSError) as error:
            print(f"rackrail: the gateway cannot tidy {settings['ledger']}: {error}", flush=True)

    chores()
    address = (settings["address"], settings["port"])
    workers.keep(address, count, lambda port: _work(port, settings, hash_of(text)), inherited, chores)


async def _work(port: workers.Port, settings: Settings, revision: str) -> None:
    accounts, loop = Accounts(Path(settings["ledger"]), Path(settings["logs"])), asyncio.get_running_loop()
    worker = Worker(settings, accounts, Doors(settings), Judge(), Room(settings["memory"] * 2**20))

    async def handle(request: web.BaseRequest) -> web.StreamResponse:
        # HAProxy sets the header on all that comes from the public port.
        if CLIENT_HEADER not in request.headers and request.path == "/metrics":
            return await _metrics(accounts, revision)
        return await Exchange(request, worker).run()

    server = web.Server(
        handle,
        handler_cancellation=True,
        access_log=None,
        auto_decompress=False,
        max_line_size=LONGEST_HEADER,
        max_field_size=LONGEST_HEADER,
    )

    async def serve(connection: socket.socket) -> None:
        await loop.connect_accepted_socket(server, connection)

    flushing = loop.create_task(accounts.keep_flushing())
    await port.accept(serve)
    while server.connections or worker.exchanges or accounts.is_behind:
        await asyncio.sleep(0.2)
    flushing.cancel()
    await accounts.flush()


async def _metrics(accounts: Accounts, revision: str) -> web.Response:
    try:
        samples = await accounts.read(lambda ledger: list(ledger.totals()))
    except sqlite3.Error as error:
        return web.Response(status=500, text=f"Its usage cannot be read: {error}")
    samples.append(("rackrail_gateway_usage_unwritten", {}, accounts.is_behind))
    return web.Response(text=exposition(samples), headers={SETTINGS_HEADER: revision})
