"""The light tests on one node: how its ports are, and what passes between them and their partners."""

from __future__ import annotations

import socket
import time
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import TypedDict

from ..base.system import read_line
from ..hardware import rdma
from ..network.links import read_links
from . import wire
from .jobs import PacketJob, PortRecord, Route, Served
from .workspace import Workspace

_THREADS = 64
_PARTNERS_ASKED = 4


class PortState(TypedDict):
    """`link` is absent, down, dark (up with no carrier) or up. `gids` has each IPv4 RoCE v2 GID's index."""

    link: str
    mac: str | None
    mtu: int | None
    addresses: list[str]
    state: str | None
    rate_gbps: float | None
    gids: dict[str, int]


def read_ports(ports: list[PortRecord]) -> list[PortState]:
    links, devices, readings = read_links(), rdma.read_devices(), list[PortState]()
    for port in ports:
        name, link, device = port["interface"], links.get(port["interface"]), devices.get(port["device"])
        folder = Path("/sys/class/net", name)
        is_lit = read_line(folder / "carrier") == "1"
        readings.append(
            {
                "link": "absent" if not link else "down" if not link["up"] else "up" if is_lit else "dark",
                "mac": read_line(folder / "address") if link else None,
                "mtu": link["mtu"] if link else None,
                "addresses": [address.partition("/")[0] for address in link["addresses"]] if link else [],
                "state": device["state"] if device else None,
                "rate_gbps": device["rate_gbps"] if device else None,
                "gids": rdma.roce_v2_gids(port["device"], name) if device and link else {},
            }
        )
    return readings


def _is_coming_up(port: PortRecord, reading: PortState) -> bool:
    lacks_gid = reading["state"] == "ACTIVE" and not (port["infiniband"] or reading["gids"])
    return reading["link"] == "dark" or reading["state"] not in (None, "ACTIVE") or lacks_gid


def serve(workspace: Workspace, job: PacketJob) -> Served:
    deadline = time.monotonic() + job["settle"]
    readings = read_ports(job["ports"])
    while any(map(_is_coming_up, job["ports"], readings)) and time.monotonic() < deadline:
        time.sleep(1)
        readings = read_ports(job["ports"])
    workspace.keep({"test": "ports", "rail": port["rail"], **reading} for port, reading in zip(job["ports"], readings))
    if not job["tcp"]:
        return {}
    # The kernel answers for a listening socket, so its holder reads nothing and says nothing.
    with socket.create_server(("", 0), backlog=65535) as listener:
        workspace.start("listener", ["sleep", "infinity"], files=[listener.fileno()])
        return {"port": listener.getsockname()[1]}


def probe(workspace: Workspace, job: PacketJob, peers: Mapping[str, Served]) -> None:
    def ping(route: Route) -> dict[str, object]:
        return {**route, **wire.ping(route["interface"], route["source"], route["target"], route["size"])}

    def connect(route: Route) -> dict[str, object]:
        return {**route, "error": wire.connect(route["source"], route["target"], peers[route["peer"]]["port"])}

    def ask(port: PortRecord, addresses: list[str]) -> dict[str, object]:
        return {"test": "arp", "rail": port["rail"], "holders": wire.who_has(port["interface"], addresses)}

    # Alone, a node sends nothing at all.
    addressed = [port for port in job["ports"] if port["address"] and job["pings"]]
    with ThreadPoolExecutor(_THREADS) as pool:
        doubles = pool.map(lambda port: ask(port, [port["address"]]), addressed)
        pings, connections = pool.map(ping, job["pings"]), pool.map(connect, job["tcp"])
        pinged = list(pings)
        # A port that finds nobody on its own rail may be plugged into another.
        joined = {route["rail"] for route in pinged if route["reached"] and route["test"] == "packets"}
        partners = [
            address
            for port in addressed
            for address in [sent["target"] for sent in job["pings"] if sent["rail"] == port["rail"]][:_PARTNERS_ASKED]
        ]
        strays = pool.map(lambda port: ask(port, partners), [port for port in addressed if port["rail"] not in joined])
        workspace.keep([*doubles, *pinged, *connections, *strays])
