"""A worker's memory for the bodies of requests."""

from __future__ import annotations

import time
from typing import Protocol

from .refusals import Refusal

_LEAST_MIB, _BODIES_AT_ONCE = 512, 4


def size_for(body_limit: int) -> int:
    """In MiB. It grows with the limit, so that a few of the largest bodies fit."""
    return max(_LEAST_MIB, _BODIES_AT_ONCE * body_limit)


class Holder(Protocol):
    def interrupt(self, refusal: Refusal) -> None: ...


class Room:
    """Counts bytes that have arrived, so that a slow upload takes up no more than it has sent."""

    def __init__(self, size: int) -> None:
        self._free = size
        # Each body's size, and the sum of its bytes' times of arrival.
        self._held: dict[Holder, tuple[int, float]] = {}

    def take(self, holder: Holder, size: int) -> None:
        """When it is full, the body that has held the most for the longest goes. That spares small and quick ones."""
        now = time.monotonic()
        held, arrivals = self._held.get(holder, (0, 0.0))
        self._held[holder] = (held + size, arrivals + size * now)
        self._free -= size
        while self._free < 0:
            byte_seconds = {each: held * now - arrivals for each, (held, arrivals) in self._held.items()}
            costliest = max(byte_seconds, key=byte_seconds.__getitem__)
            self.release(costliest)
            refusal = Refusal("Too many large requests are arriving at once. Try again.", status=503)
            if costliest is holder:
                raise refusal
            costliest.interrupt(refusal)

    def release(self, holder: Holder) -> None:
        self._free += self._held.pop(holder, (0, 0.0))[0]
