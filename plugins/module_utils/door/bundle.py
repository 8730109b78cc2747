"""The files from which a door's HAProxy and relay run, less its secrets."""

from __future__ import annotations

import inspect
from pathlib import Path

from ..base.system import record_text
from ..contracts.door import BALANCER_PORT, RELAY_PORT, Door, has_relay, router_address
from ..relay import (
    admission,
    affinity,
    bodies,
    exchange,
    judging,
    lookups,
    media,
    messages,
    program,
    refusals,
    room,
    routes,
    schemas,
    workers,
)
from . import haproxy

RULES = (admission, bodies, media, refusals, routes, schemas)
_WORKERS = 4
_ENTRY_TEXT = """\
import sys
from pathlib import Path

from rackrail_relay.program import main

main(Path(__file__).parent, sys.argv[1:])
"""


def relay_folder(service: str, folder: Path) -> Path:
    """Each service has its own copy of the program, so that a deployment of one leaves the others alone."""
    return folder / f"{service}.relay"


def files(service: str, door: Door, folder: Path) -> dict[Path, str]:
    texts = {
        folder / f"{service}.cfg": haproxy.config_text(service, door, folder),
        folder / f"{service}.states": haproxy.states_text(service, door),
    }
    if has_relay(door):
        texts |= {relay_folder(service, folder) / name: text for name, text in _relay_files(service, door).items()}
    return texts


def _relay_files(service: str, door: Door) -> dict[str, str]:
    settings: exchange.Settings = {
        "address": router_address(service),
        "port": RELAY_PORT,
        "balancer_port": BALANCER_PORT,
        "workers": _WORKERS,
        "memory": room.size_for(door["body_limit"]),
        "body_limit": door["body_limit"],
        "limits": door["limits"],
        "balance": door["balance"],
        "engines": door["engines"],
    }
    modules = (*RULES, affinity, exchange, judging, lookups, messages, program, room, workers)
    package = {
        f"rackrail_relay/{module.__name__.rpartition('.')[2]}.py": inspect.getsource(module) for module in modules
    }
    return {**package, "__main__.py": _ENTRY_TEXT, program.SETTINGS: record_text(settings)}
