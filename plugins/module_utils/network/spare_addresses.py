"""Second addresses on the rails, so that nodes on the old subnets and nodes on the new ones reach each other.

They are in no network manager's files, and a reboot takes them away.
"""

from __future__ import annotations

import contextlib
from collections.abc import Iterator, Sequence

from ..base.changes import Changes
from ..base.system import attempt, record_text
from ..base.threads import repeating
from ..contracts.rail import Rail, Spares
from .links import SPARE_ADDRESSES, read_spare_addresses


def _batch(commands: Sequence[str]) -> None:
    """Errors are ignored: an address may be there already, or gone."""
    if commands:
        attempt(["ip", "-force", "-batch", "-"], stdin="\n".join(commands) + "\n")


def _each(verb: str, spares: Spares) -> list[str]:
    return [f"address {verb} {address} dev {name}" for name, addresses in spares.items() for address in addresses]


def _record(changes: Changes, spares: Spares) -> None:
    if spares:
        changes.write(SPARE_ADDRESSES, record_text({"addresses": spares}), 0o644)
    else:
        changes.remove(SPARE_ADDRESSES)


def give(changes: Changes, spares: Spares) -> None:
    """Leave the NICs with exactly these spare addresses."""
    unwanted = {name: set(had) - set(spares.get(name, ())) for name, had in read_spare_addresses().items()}
    if not changes.check_mode:
        _batch(_each("delete", {name: sorted(addresses) for name, addresses in unwanted.items()}))
    _record(changes, spares)
    if not changes.check_mode:
        _batch(_each("add", spares))


@contextlib.contextmanager
def kept(changes: Changes, rails: Sequence[Rail], spares: Spares) -> Iterator[None]:
    """Keep adding these spares back while the network manager, which removes them, reconfigures the NICs.

    A NIC's own address must end up first: RDMA's libraries take the first GID, and Gloo the first address.
    """
    primary = {rail["interface"]: [rail["address"]] for rail in rails if rail["interface"] in spares}
    _record(changes, spares)
    in_order = [*_each("delete", spares), *_each("delete", primary), *_each("add", primary), *_each("add", spares)]
    _batch(in_order)
    try:
        with repeating(lambda: _batch(_each("add", spares)), 0.03):
            yield
    finally:
        _batch(in_order)
