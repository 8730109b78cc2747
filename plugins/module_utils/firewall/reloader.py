"""Loads Rackrail's nftables rules again the moment that they go. A program of its own: keeper.py RULES

The kernel's `owner` flag would keep a table through a flush, but up to nftables 1.0.9 such a table garbles everyone's
`nft --json`, and a ruleset that was saved with it cannot be loaded.
"""

# A program, not a module: it prints and exits.
# pylint: disable=ansible-bad-function

from __future__ import annotations

import contextlib
import ctypes
import json
import socket
import subprocess
import sys
import threading
from collections.abc import Collection, Sequence
from pathlib import Path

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


def strangers(
    connections: str, members: Collection[str], closed: Sequence[range], spared: Sequence[Collection[int]]
) -> list[tuple[str, str]]:
    """Both ends of each of `ss`'s connections that the rules would not have let in."""
    ends = [(row[2], row[3]) for row in map(str.split, connections.splitlines())]
    return [
        (local, peer)
        for local, peer in ends
        if (port := int(local.rpartition(":")[2])) and any(port in ports for ports in closed)
        if not any(port in ports for ports in spared)
        if (address := peer.rpartition(":")[0]) not in members and address != local.rpartition(":")[0]
        if not address.startswith(("127.", "["))
    ]


def _cut_off_strangers(listing: str) -> None:
    """The rules drop only a connection's first packet. In the ephemeral range, a connection may be the node's own."""
    sets = {
        item["set"]["name"]: item["set"].get("elem", []) for item in json.loads(listing)["nftables"] if "set" in item
    }
    closed = [ports["range"] if isinstance(ports, dict) else [ports, ports] for ports in sets["closed"]]
    ephemeral = list(map(int, Path("/proc/sys/net/ipv4/ip_local_port_range").read_text().split()))
    found = subprocess.run(["ss", "-Htn", "state", "established"], capture_output=True, text=True, check=False).stdout
    spared = [range(ephemeral[0], ephemeral[1] + 1), sets["open"]]
    for local, peer in strangers(found, set(sets["members"]), [range(low, high + 1) for low, high in closed], spared):
        subprocess.run(["ss", "--kill", "src", local, "dst", peer], capture_output=True, check=False)
        print(f"rackrail: cut off {peer}, which reached {local} while the rules were gone", flush=True)


def keep(rules_file: Path) -> None:
    nftables, loaded = Nftables(), None
    events = socket.socket(socket.AF_NETLINK, socket.SOCK_RAW, _NETLINK_NETFILTER)
    events.bind((0, _NFTABLES_EVENTS))
    while True:
        if nftables.run(_LIST)[0] != loaded:
            if error := nftables.run(rules_file.read_text())[1]:
                sys.exit(f"rackrail: error: the rules cannot be loaded: {error}")
            # Another flush may have come already.
            if loaded := nftables.run(_LIST)[0] or None:
                print("rackrail: the rules have been loaded", flush=True)
                threading.Thread(target=_cut_off_strangers, args=[loaded]).start()
            continue
        _await_change(events)


def _await_change(events: socket.socket) -> None:
    """One change is many messages, which may overflow the socket."""
    events.settimeout(_TICK_SECONDS)
    with contextlib.suppress(OSError):
        while events.recv(2**16):
            events.setblocking(False)


if __name__ == "__main__":
    keep(Path(sys.argv[1]))
