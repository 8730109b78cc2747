"""Loads Rackrail's nftables rules again the moment that they go. A program of its own: keeper.py RULES

A stranger could get an answer in the milliseconds between. So the closed ports also have no route to anyone but the
members, which no flush of nftables takes away.

The kernel's `owner` flag would keep a table through a flush, but up to nftables 1.0.9 such a table garbles everyone's
`nft --json`, and a ruleset that was saved with it cannot be loaded.
"""

# A program, not a module: it prints and exits.
# pylint: disable=ansible-bad-function

from __future__ import annotations

import contextlib
import ctypes
import functools
import json
import socket
import subprocess
import sys
import threading
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import NamedTuple

REPLY_TABLE = "27245"
# Before routed rails' rules, with room left: a rule that is added with no priority goes just before the first.
_REPLIES = "priority 90 iif lo ipproto tcp"
# NFS connects from the ports below these, and a routing rule cannot name the last port.
_GUARDABLE = range(1024, 65535)
_LIST = "list table inet rackrail"
_NETLINK_NETFILTER, _NFTABLES_EVENTS = 12, 1 << 6
# libnftables' output flags.
_STATELESS, _JSON = 1 << 2, 1 << 4
_TICK_SECONDS = 2


class Nftables:
    """The library, since starting `nft` would keep the ports open several times as long."""

    def __init__(self) -> None:
        self._library = library = ctypes.CDLL("libnftables.so.1")
        library.nft_ctx_new.restype = ctypes.c_void_p
        library.nft_ctx_get_output_buffer.restype = library.nft_ctx_get_error_buffer.restype = ctypes.c_char_p
        self._context = ctypes.c_void_p(library.nft_ctx_new(0))
        library.nft_ctx_output_set_flags(self._context, _STATELESS | _JSON)
        library.nft_ctx_buffer_output(self._context)
        library.nft_ctx_buffer_error(self._context)

    def run(self, commands: str) -> tuple[str, str]:
        """Return the output and the errors."""
        library, context = self._library, self._context
        library.nft_run_cmd_from_buffer(context, commands.encode())
        return library.nft_ctx_get_output_buffer(context).decode(), library.nft_ctx_get_error_buffer(context).decode()


class Policy(NamedTuple):
    members: list[str]
    closed: list[range]
    open: list[int]


def policy_in(listing: str) -> Policy:
    sets = {
        item["set"]["name"]: item["set"].get("elem", []) for item in json.loads(listing)["nftables"] if "set" in item
    }
    ends = (ports["range"] if isinstance(ports, dict) else [ports, ports] for ports in sets["closed"])
    return Policy(sets["members"], [range(first, last + 1) for first, last in ends], sets["open"])


@functools.lru_cache(maxsize=1)
def reply_routes(listing: str, ephemeral: frozenset[range]) -> list[str]:
    """The routes and rules under which a closed port can reply to members only. No rule comes before its routes."""
    policy = policy_in(listing)
    ports = {port for closed in policy.closed for port in closed if port in _GUARDABLE}
    ports = ports.difference(policy.open, *ephemeral)
    firsts = sorted(port for port in ports if port - 1 not in ports)
    lasts = sorted(port for port in ports if port + 1 not in ports)
    # networkd deletes every route and rule that is neither its own nor marked as the kernel's.
    table = f"table {REPLY_TABLE} protocol kernel"
    return [
        *(f"route VERB throw {address} {table}" for address in ("127.0.0.0/8", *policy.members)),
        f"route VERB blackhole default {table}",
        *(f"rule VERB {_REPLIES} sport {first}-{last} {table}" for first, last in zip(firsts, lasts)),
    ]


def _change_routes(present: Sequence[str], wanted: Sequence[str]) -> None:
    batch = [line.replace("VERB", "add") for line in wanted if line not in present]
    batch += [line.replace("VERB", "delete") for line in present if line not in wanted]
    done = subprocess.run(["ip", "-batch", "-"], input="\n".join(batch), capture_output=True, text=True, check=False)
    if done.returncode:
        # Half of a change could shut a member out. The unit takes all of it away, and starts this again.
        sys.exit(f"rackrail: error: routing table {REPLY_TABLE} cannot be set: {' '.join(done.stderr.split())}")


def strangers(connections: str, policy: Policy, ephemeral: Collection[range]) -> list[tuple[str, str]]:
    """Both ends of each of `ss`'s connections that the rules would not have let in."""
    ends = [(row[2], row[3]) for row in map(str.split, connections.splitlines())]
    return [
        (local, peer)
        for local, peer in ends
        if (port := int(local.rpartition(":")[2])) and any(port in ports for ports in policy.closed)
        if port not in policy.open and not any(port in ports for ports in ephemeral)
        if (address := peer.rpartition(":")[0]) not in policy.members and address != local.rpartition(":")[0]
        if not address.startswith(("127.", "["))
    ]


def _cut_off_strangers(policy: Policy, ephemeral: Collection[range]) -> None:
    """The rules drop only a connection's first packet."""
    found = subprocess.run(["ss", "-Htn", "state", "established"], capture_output=True, text=True, check=False).stdout
    for local, peer in strangers(found, policy, ephemeral):
        subprocess.run(["ss", "--kill", "src", local, "dst", peer], capture_output=True, check=False)
        print(f"rackrail: cut off {peer}, which reached {local} while the rules were gone", flush=True)


def _ephemeral_ports() -> range:
    first, last = map(int, Path("/proc/sys/net/ipv4/ip_local_port_range").read_text().split())
    return range(first, last + 1)


def keep(rules_file: Path) -> None:
    nftables, loaded = Nftables(), None
    routes: list[str] = []
    # The node's own connections start from these ports, and outlast a change of the range.
    ephemeral: frozenset[range] = frozenset()
    events = socket.socket(socket.AF_NETLINK, socket.SOCK_RAW, _NETLINK_NETFILTER)
    events.bind((0, _NFTABLES_EVENTS))
    while True:
        ephemeral |= {_ephemeral_ports()}
        if loaded is None or nftables.run(_LIST)[0] != loaded:
            if error := nftables.run(f'include "{rules_file}"')[1]:
                # To exit would take the routes away too.
                print(f"rackrail: error: the rules cannot be loaded: {error}", flush=True)
                _await_change(events)
            # Another flush may have come already.
            elif loaded := nftables.run(_LIST)[0] or None:
                print("rackrail: the rules have been loaded", flush=True)
                threading.Thread(target=_cut_off_strangers, args=[policy_in(loaded), ephemeral]).start()
        elif (wanted := reply_routes(loaded, ephemeral)) != routes:
            _change_routes(routes, wanted)
            routes = wanted
        else:
            _await_change(events)


def _await_change(events: socket.socket) -> None:
    """One change is many messages, which may overflow the socket."""
    events.settimeout(_TICK_SECONDS)
    with contextlib.suppress(OSError):
        while events.recv(2**16):
            events.setblocking(False)


if __name__ == "__main__":
    keep(Path(sys.argv[1]))
