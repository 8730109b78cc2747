"""Node indexes, rail subnets and the addresses that follow from the two."""

import functools
import itertools
import re
from collections.abc import Mapping, Sequence
from ipaddress import IPv4Interface, IPv4Network

from .problems import Problems, refusal

DEFAULT_SUBNET = IPv4Network("192.168.50.0/24")
# Host number 1 is left for a switch.
FIRST_INDEX = 2


def natural_order(name: str) -> tuple[list[str | int], str]:
    """A sort key that puts gpu2 before gpu10."""
    return [int(part) if number % 2 else part for number, part in enumerate(re.split(r"([0-9]+)", name.lower()))], name


def assign_indexes(pins: Mapping[str, int | None], remembered: Mapping[str, int]) -> dict[str, int]:
    """A host's pin, else the index that it had, else the lowest free one.

    A host that has left the inventory may still have its addresses, so only a pin can take its index.
    """
    indexes = {host: index for host, pin in pins.items() if (index := pin or remembered.get(host))}
    taken = {*indexes.values(), *(index for host, index in remembered.items() if host not in pins)}
    free = (index for index in itertools.count(FIRST_INDEX) if index not in taken)
    problems, owners = Problems(), dict[int, str]()
    # Hosts that have their index from an earlier run go first: the newcomer is the one to change.
    for host in sorted(indexes, key=lambda host: (remembered.get(host) != indexes[host], natural_order(host))):
        owner = owners.setdefault(indexes[host], host)
        if owner != host:
            problems.add(
                f"{owner} already has index {indexes[host]}",
                f"Use {next(free)}, which is free.",
                "rackrail_node_index",
                host,
            )
    problems.raise_any()
    return {host: indexes.get(host) or next(free) for host in sorted(pins, key=natural_order)}


def rail_subnets(given: Sequence[IPv4Network], count: int) -> list[IPv4Network]:
    """If one subnet is given, it is the first of consecutive ones of that size. Several are used as they are."""
    return list(_checked_subnets(tuple(given), count))


# Cached, since every host asks for the same subnets.
@functools.lru_cache(maxsize=8)
def _checked_subnets(given: tuple[IPv4Network, ...], count: int) -> list[IPv4Network]:
    if len(given) == 1:
        first = given[0]
        starts = [int(first.network_address) + rail * first.num_addresses for rail in range(count)]
        if starts and starts[-1] >= 2**32:
            raise refusal(f"there are not {count} subnets from {first} on", f"Start lower, as at {DEFAULT_SUBNET}.")
        subnets = [IPv4Network((start, first.prefixlen)) for start in starts]
    elif len(given) < count:
        raise refusal(f"there are {len(given)} subnets for {count} rails", "Give one for each rail, or only the first.")
    else:
        subnets = list(given[:count])
    for one, other in itertools.combinations(subnets, 2):
        if one.overlaps(other):
            raise refusal(f"{one} and {other} overlap", "Give each rail a subnet of its own, or give only the first.")
    for subnet in subnets:
        if subnet.is_loopback or subnet.is_multicast or subnet.is_reserved or subnet.network_address.is_unspecified:
            raise refusal(f"hosts cannot have addresses in {subnet}", f"Use a private range, such as {DEFAULT_SUBNET}.")
    return subnets


def rail_address(subnet: IPv4Network, index: int, highest_index: int) -> IPv4Interface:
    if index > subnet.num_addresses - 2:
        roomy = subnet.supernet(new_prefix=32 - (max(index, highest_index) + 1).bit_length())
        what = f"{subnet} is too small: it has no address for node index {max(index, highest_index)}"
        raise refusal(what, f"Use {roomy} or larger.")
    return IPv4Interface((int(subnet.network_address) + index, subnet.prefixlen))


def free_run(first: IPv4Network, count: int, taken: Sequence[IPv4Network]) -> IPv4Network | None:
    """A first subnet of the same size whose run overlaps nothing that is taken."""
    if first.prefixlen < 16:
        return None
    for start in ("192.168.128.0", "10.200.0.0", "172.28.0.0", "100.96.0.0", "198.18.0.0"):
        candidate = IPv4Network((start, first.prefixlen), strict=False)
        run = rail_subnets([candidate], count)
        if not any(subnet.is_global or any(map(subnet.overlaps, taken)) for subnet in run):
            return candidate
    return None
