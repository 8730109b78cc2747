"""The relay of a front door, as a program."""

from __future__ import annotations

import asyncio
import json
import socket
from pathlib import Path

from . import workers
from .exchange import Exchange, Settings
from .judging import Judge
from .room import Room

SETTINGS = "settings.json"


def main(folder: Path, inherited: list[str]) -> None:
    settings: Settings = json.loads((folder / SETTINGS).read_text())

    async def work(port: workers.Port) -> None:
        judge, room = Judge(), Room(settings["memory"] * 2**20)

        async def serve(connection: socket.socket) -> None:
            reader, writer = await asyncio.open_connection(sock=connection)
            await Exchange(reader, writer, settings, judge, room).run()

        await port.accept(serve)

    workers.keep((settings["address"], settings["port"]), settings["workers"], work, inherited)
