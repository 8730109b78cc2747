"""A node's links, routes and ports."""

from __future__ import annotations

import json
import os
from ipaddress import IPv4Address, IPv4Interface, IPv4Network
from pathlib import Path
from typing import Any, TypedDict

from ..base import paths
from ..base.system import attempt, output, read_record, read_text
from ..hardware.rdma import read_devices

SPARE_ADDRESSES = paths.RUNTIME / "spare-addresses.json"


class Link(TypedDict):
    """`gateway` is that of the routing table which a rule chooses for the link's address.

    `addresses` are those of IPv4, less the spare ones of a change to the rails. A VLAN has the RDMA device of
    its parent.
    """

    up: bool
    mtu: int
    addresses: list[str]
    has_ipv6: bool
    master: str | None
    lower: list[str]
    rdma_device: str | None
    pci: str | None
    gateway: str | None


class Route(TypedDict):
    destination: str
    interface: str | None
    metric: int


class Network(TypedDict):
    links: dict[str, Link]
    routes: list[Route]
    ssh_address: str | None
    ssh_ports: list[int]
    listening_ports: list[int]
    ephemeral_ports: list[int]


def table_of(rail_number: int) -> int:
    """A routed rail's own table. Ten times its number is its rule's priority."""
    return 101 + rail_number


def read_network() -> Network:
    ssh_address, ssh_port = _ssh_connection()
    listeners = _listeners()
    ssh_ports = {port for port, owner in listeners if '"sshd' in owner} | ({ssh_port} if ssh_port else set())
    return {
        "links": read_links(),
        "routes": _routes(),
        "ssh_address": ssh_address,
        "ssh_ports": sorted(ssh_ports),
        "listening_ports": sorted({port for port, __ in listeners}),
        "ephemeral_ports": [int(end) for end in Path("/proc/sys/net/ipv4/ip_local_port_range").read_text().split()],
    }


def read_spare_addresses() -> dict[str, list[str]]:
    """By NIC: the addresses that it has beside its own while the cluster's rails change."""
    return dict((read_record(SPARE_ADDRESSES) or {}).get("addresses", {}))


def read_links(sysfs: Path = Path("/sys")) -> dict[str, Link]:
    rdma_devices, gateways = rdma_device_by_interface(sysfs), _gateways()
    spares = read_spare_addresses()
    links: dict[str, Link] = {}
    for link in json.loads(output(["ip", "-json", "address", "show"])):
        name = link["ifname"]
        folder = sysfs / "class/net" / name
        addresses = link.get("addr_info", [])
        ipv4 = [address for address in addresses if address.get("family") == "inet"]
        ipv4 = [entry for entry in ipv4 if f"{entry['local']}/{entry['prefixlen']}" not in spares.get(name, ())]
        is_vlan = "DEVTYPE=vlan" in (read_text(folder / "uevent") or "")
        links[name] = {
            "up": "UP" in link["flags"],
            "mtu": link["mtu"],
            "addresses": [f"{address['local']}/{address['prefixlen']}" for address in ipv4],
            "has_ipv6": any((entry.get("family"), entry.get("scope")) == ("inet6", "global") for entry in addresses),
            "master": link.get("master"),
            "lower": sorted(path.name[len("lower_") :] for path in folder.glob("lower_*")),
            "rdma_device": rdma_devices.get(link.get("link") if is_vlan else name),
            "pci": (folder / "device").resolve().name if (folder / "device").exists() else None,
            "gateway": next(filter(None, (gateways.get((name, entry["local"])) for entry in ipv4)), None),
        }
    return links


def rdma_device_by_interface(sysfs: Path) -> dict[str, str]:
    return {interface: name for name, device in read_devices(sysfs).items() for interface in device["interfaces"]}


def _all_routes() -> list[dict[str, Any]]:
    return list(json.loads(output(["ip", "-json", "-4", "route", "show", "table", "all"]) or "[]"))


def _source_tables() -> dict[str, list[IPv4Network]]:
    """The tables that rules choose by source address, with those addresses."""
    tables: dict[str, list[IPv4Network]] = {}
    for rule in json.loads(attempt(["ip", "-json", "-4", "rule", "show"]).stdout or "[]"):
        if rule.get("src", "all") != "all" and rule.get("table", "main") != "main":
            tables.setdefault(rule["table"], []).append(
                IPv4Network((rule["src"], rule.get("srclen", 32)), strict=False)
            )
    return tables


def _gateways() -> dict[tuple[str, str], str]:
    """By NIC and address."""
    tables, routes = _source_tables(), _all_routes()
    local = [route["dst"] for route in routes if route.get("type") == "local" and "/" not in route["dst"]]
    return {
        (route["dev"], address): route["gateway"]
        for route in routes
        if route.get("table") in tables and "gateway" in route and "dev" in route
        for address in local
        if any(IPv4Address(address) in sources for sources in tables[route["table"]])
    }


def _routes() -> list[Route]:
    """A routed rail's table and the firewall's are left out: their default routes are not the node's."""
    hidden = {"local", *_source_tables()}
    spares = {str(IPv4Interface(spare).network) for addresses in read_spare_addresses().values() for spare in addresses}
    return [
        {
            "destination": "0.0.0.0/0" if route["dst"] == "default" else route["dst"],
            "interface": route.get("dev"),
            "metric": route.get("metric", 0),
        }
        for route in _all_routes()
        if route.get("table") not in hidden and route["dst"] not in spares
        if "table" not in route or route.get("type") not in ("blackhole", "throw")
    ]


def _listeners() -> list[tuple[int, str]]:
    """The TCP ports that other machines can reach, each with its owner."""
    rows = [line.split() for line in attempt(["ss", "-Hltnp"]).stdout.splitlines()]
    return [
        (int(row[3].rpartition(":")[2]), " ".join(row[5:])) for row in rows if not row[3].startswith(("127.", "[::1]"))
    ]


def _ssh_connection() -> tuple[str | None, int | None]:
    """This end of the controller's connection. sudo hides the variable, so look in our ancestors."""
    pid = os.getpid()
    while pid > 1:
        try:
            variables = Path(f"/proc/{pid}/environ").read_bytes().split(b"\0")
            pid = int(Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[1])
        except OSError:
            break
        for variable in variables:
            if variable.startswith(b"SSH_CONNECTION="):
                *__, address, port = variable.decode().split()
                return address, int(port)
    return None, None
