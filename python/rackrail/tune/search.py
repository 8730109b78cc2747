"""Which settings to try, in which order, and whether the winner is really faster. Nothing here runs anything."""

import math
import statistics
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypedDict

from ansible_collections.rackrail.vllm.plugins.plugin_utils.contracts.plan import LayoutPlan
from ansible_collections.rackrail.vllm.plugins.plugin_utils.engines.vllm.flags import (
    DEFAULT_SEQUENCES,
    DEFAULT_TOKENS,
    SEQUENCES,
    TOKENS,
)

# A smaller gain is not worth a restart, and is seldom more than noise.
LEAST_GAIN = 1.03
# Two starts of the same settings can differ by more than the runs of one start do, though seldom by this much.
_PLAIN_GAIN = 1.25
_MOST_TOKENS = 65536
_LAYOUTS_FIRST = 3


class Change(TypedDict):
    """What differs from the inventory."""

    layout: LayoutPlan | None
    args: dict[str, Any]


NO_CHANGE: Change = {"layout": None, "args": {}}


@dataclass(frozen=True)
class Space:
    """`layout` and `args` are the inventory's, `layouts` the planner's others, best first, and `flags` the user's.

    `concurrency` counts the sequences in flight. With `fills_hosts`, the service is to stay more than one replica.
    """

    layout: LayoutPlan
    args: Mapping[str, Any]
    layouts: Sequence[LayoutPlan]
    flags: Mapping[str, Sequence[Any]]
    replicas: int
    concurrency: int
    input_tokens: int
    fills_hosts: bool = False

    def value(self, change: Change, flag: str) -> int | None:
        """None for the engine's default, and for a spelling such as 8k that only the engine reads."""
        given = str({**self.args, **change["args"]}.get(flag))
        return int(given) if given.isdigit() else None

    def at_once(self, change: Change) -> int:
        """The requests that one data-parallel rank has."""
        ranks: int = self.replicas * (change["layout"] or self.layout)["data"]
        return math.ceil(self.concurrency / ranks)

    def with_flag(self, change: Change, flag: str, value: Any) -> Change:
        args = {**change["args"], flag: value}
        # vLLM refuses a batch with more sequences than tokens.
        if flag == SEQUENCES and isinstance(value, int) and (self.value(change, TOKENS) or value) < value:
            args[TOKENS] = value
        return {**change, "args": {name: new for name, new in args.items() if str(new) != str(self.args.get(name))}}

    def unthrottled(self, change: Change) -> Change:
        """The change with room for all concurrent requests, unless the user has chosen the values to try."""
        is_short = (self.value(change, SEQUENCES) or DEFAULT_SEQUENCES) < self.at_once(change)
        must_rise = is_short and SEQUENCES not in self.flags
        return self.with_flag(change, SEQUENCES, self.at_once(change)) if must_rise else change


class Search:
    """One setting at a time, keeping each that helps. It asks `rate` in a fixed order, so a replay resumes it."""

    def __init__(self, space: Space, rate: Callable[[Change], float]) -> None:
        self._space, self._rate = space, rate
        self.best = NO_CHANGE

    def run(self) -> None:
        space = self._space
        self._improves(space.unthrottled(self.best))
        for flag, values in space.flags.items():
            for value in values:
                self._improves(space.with_flag(self.best, flag, value))
        self._try_layouts(space.layouts[:_LAYOUTS_FIRST])
        if TOKENS not in space.flags:
            self._climb(TOKENS, self._more_tokens(), self._fewer_tokens())
        if SEQUENCES not in space.flags:
            self._climb(SEQUENCES, self._fewer_sequences())
        self._try_layouts(space.layouts[_LAYOUTS_FIRST:])

    def _improves(self, change: Change) -> bool:
        to_beat = self._rate(self.best) * LEAST_GAIN
        if is_better := self._rate(change) > to_beat:
            self.best = change
        return is_better

    def _try_layouts(self, layouts: Sequence[LayoutPlan]) -> None:
        for layout in layouts:
            self._improves(self._space.unthrottled({**self.best, "layout": layout}))

    def _climb(self, flag: str, *directions: Iterator[int]) -> None:
        """Try one direction's values for as long as each helps. Try the next direction only if none did."""
        start = self.best
        for values in directions:
            if self.best != start:
                return
            for value in values:
                if not self._improves(self._space.with_flag(self.best, flag, value)):
                    break

    def _more_tokens(self) -> Iterator[int]:
        # A batch that holds all the concurrent prompts gains nothing by growing.
        most = min(self._space.input_tokens * self._space.at_once(self.best), _MOST_TOKENS)
        tokens = self._space.value(self.best, TOKENS) or DEFAULT_TOKENS
        while tokens < most:
            yield (tokens := min(tokens * 4, _MOST_TOKENS))

    def _fewer_tokens(self) -> Iterator[int]:
        tokens = self._space.value(self.best, TOKENS) or DEFAULT_TOKENS
        least = max(self._space.value(self.best, SEQUENCES) or 0, 512)
        while (tokens := tokens // 2) >= least:
            yield tokens

    def _fewer_sequences(self) -> Iterator[int]:
        """Fewer sequences are faster if the KV cache overflows, since requests are then computed twice."""
        sequences = min(self._space.value(self.best, SEQUENCES) or DEFAULT_SEQUENCES, self._space.at_once(self.best))
        while (sequences := sequences // 2) >= 16:
            yield sequences


def is_faster(winner: Sequence[float], baseline: Sequence[float]) -> bool:
    return bool(winner and baseline) and min(winner) > max(baseline) * LEAST_GAIN


def is_close(winner: Sequence[float], baseline: Sequence[float]) -> bool:
    """Whether the winner is faster, but by no more than a lucky start could explain."""
    return is_faster(winner, baseline) and min(winner) < max(baseline) * _PLAIN_GAIN


def gain_and_noise(winner: Sequence[float], baseline: Sequence[float]) -> tuple[float, float]:
    """The ratio of the means, and the standard deviation that a ratio of two single runs would have."""
    gain = statistics.mean(winner) / statistics.mean(baseline)
    spread = math.hypot(*(statistics.stdev(rates) / statistics.mean(rates) for rates in (winner, baseline)))
    return round(gain, 3), round(gain * spread, 3)
