"""Keeps Rackrail's nftables rules loaded, whatever the site's firewall does. A program of its own: keeper.py RULES

It holds a second copy of the table under the kernel's `owner` flag, which no flush removes and no other program can
change. That copy ends with this process, so the plain table stays beside it, and is loaded again when it goes.
"""

# A program, not a module: it prints and exits.
# pylint: disable=ansible-bad-function

from __future__ import annotations

import ctypes
import sys
import time
from pathlib import Path

TABLE, HELD_TABLE = "rackrail", "rackrail_held"
_TICK_SECONDS = 0.5
# libnftables' output flags: leave out the counters, and the sets' elements.
_STATELESS, _TERSE = 1 << 2, 1 << 11


def held_text(rules: str) -> str:
    """The rules' file declares its table, deletes it and defines it, so that loading it is one step."""
    plain, held = f"table inet {TABLE}", f"table inet {HELD_TABLE}"
    body = rules.partition(f"{plain} {{")[2]
    return f"{held} {{ flags owner; }}\ndelete {held}\n{held} {{\n  flags owner;{body}"


class Nftables:
    """The library, since a table belongs to the netlink socket that made it, and `nft` closes its own."""

    def __init__(self) -> None:
        self._library = library = ctypes.CDLL("libnftables.so.1")
        library.nft_ctx_new.restype = ctypes.c_void_p
        library.nft_ctx_get_output_buffer.restype = library.nft_ctx_get_error_buffer.restype = ctypes.c_char_p
        self._context = ctypes.c_void_p(library.nft_ctx_new(0))
        library.nft_ctx_output_set_flags(self._context, _STATELESS | _TERSE)
        library.nft_ctx_buffer_output(self._context)
        library.nft_ctx_buffer_error(self._context)

    def run(self, commands: str) -> tuple[str, str]:
        """Return the output and the errors."""
        library, context = self._library, self._context
        library.nft_run_cmd_from_buffer(context, commands.encode())
        return library.nft_ctx_get_output_buffer(context).decode(), library.nft_ctx_get_error_buffer(context).decode()


def keep(rules_file: Path) -> None:
    nftables, held, loaded = Nftables(), "", None
    while True:
        rules = rules_file.read_text()
        if rules != held and (error := nftables.run(held_text(rules))[1]):
            print(f"rackrail: no table can be held, which needs Linux 5.13: {error.splitlines()[0]}", flush=True)
        if rules != held or nftables.run(f"list table inet {TABLE}") != loaded:
            if error := nftables.run(rules)[1]:
                sys.exit(f"rackrail: error: the rules cannot be loaded: {error}")
            print("rackrail: the rules have been loaded", flush=True)
            loaded = nftables.run(f"list table inet {TABLE}")
            # A flush between those two lines must not pass for the way that things should be.
            loaded = loaded if " drop " in loaded[0] else None
        held = rules
        time.sleep(_TICK_SECONDS)


if __name__ == "__main__":
    keep(Path(sys.argv[1]))
