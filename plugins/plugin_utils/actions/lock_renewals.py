"""Renewing a run's lock on every node in turn, some at a time, so that silent nodes hold up no others."""

import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from ...module_utils.base import run_lock

# Runs a command on one node, and says whether it succeeded.
Execute = Callable[[Sequence[str]], bool]

AT_ONCE = 64
# A call that takes longer is only waiting for a silent node, so it no longer counts towards AT_ONCE.
SLOW_SECONDS = 3
_MOST_CALLS = 1024
_RETRY_SECONDS = 5


@dataclass
class _Node:
    execute: Execute
    due: float
    began: float = 0
    call: threading.Thread | None = None
    answers: bool = True
    is_released: bool = False

    @property
    def is_busy(self) -> bool:
        return bool(self.call and self.call.is_alive())


class Renewals:
    def __init__(self, run: run_lock.Run) -> None:
        self._renewal, self._release = run_lock.renewal(run), run_lock.release(run)
        self._nodes: dict[str, _Node] = {}

    def add(self, host: str, execute: Execute, now: float) -> None:
        self._nodes.setdefault(host, _Node(execute, now + run_lock.RENEW_SECONDS)).execute = execute

    def renew(self, now: float) -> None:
        """Begin the renewals that are due, as far as there is room."""
        due = [node for node in self._nodes.values() if node.due <= now]
        for node in self._next(due, now):
            self._begin(node, self._renewal, now)

    def release(self, now: float) -> bool:
        """Release more locks, and say whether all are. A renewal under way must end first, or it would relock."""
        for node in self._next([node for node in self._nodes.values() if not node.is_released], now):
            node.is_released = True
            self._begin(node, self._release, now)
        return all(node.is_released and not node.is_busy for node in self._nodes.values())

    def _next(self, waiting: list[_Node], now: float) -> list[_Node]:
        busy = [node for node in self._nodes.values() if node.is_busy]
        room = min(AT_ONCE - sum(now - node.began < SLOW_SECONDS for node in busy), _MOST_CALLS - len(busy))
        idle = (node for node in waiting if not node.is_busy)
        return sorted(idle, key=lambda node: (not node.answers, node.due))[: max(room, 0)]

    def _begin(self, node: _Node, argv: Sequence[str], now: float) -> None:
        def call() -> None:
            node.answers = node.execute(argv)
            if not node.answers:
                node.due = now + _RETRY_SECONDS

        node.began, node.due = now, now + run_lock.RENEW_SECONDS
        node.call = threading.Thread(target=call, daemon=True)
        node.call.start()
