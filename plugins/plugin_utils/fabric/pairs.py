"""Who is tested against whom. In one round no port is in two pairs."""

import itertools
from collections.abc import Iterable, Sequence
from typing import TypeVar

from .model import Port

T = TypeVar("T")
ROUNDS = 4


def pairings(members: Sequence[T], *, mesh: bool) -> list[list[tuple[T, T]]]:
    """A round-robin tournament, whole or four rounds of it.

    The first two rounds join all members in one ring, so no split goes unseen. The others reach across it.
    """
    if len(members) < 2:
        return []
    turns = len(members) - 1 + len(members) % 2
    chosen = range(turns) if mesh or turns <= ROUNDS else (0, 1, turns // 3 + 1, 2 * turns // 3 + 1)
    rounds = []
    for turn in chosen:
        seats = [(turn, turns), *(((turn + step) % turns, (turn - step) % turns) for step in range(1, turns // 2 + 1))]
        rounds.append([(members[one], members[other]) for one, other in seats if other < len(members)])
    return rounds


def rail_pairings(ports: Iterable[Port], *, mesh: bool) -> list[list[tuple[Port, Port]]]:
    """Each rail's tournament, side by side."""
    rails: dict[int | None, list[Port]] = {}
    for port in ports:
        rails.setdefault(port.rail, []).append(port)
    tournaments = [pairings(members, mesh=mesh) for members in rails.values()]
    return [[pair for pairs in together for pair in pairs or ()] for together in itertools.zip_longest(*tournaments)]


def both_ways(pairs: Iterable[tuple[T, T]]) -> list[tuple[T, T]]:
    return [directed for one, other in pairs for directed in ((one, other), (other, one))]
