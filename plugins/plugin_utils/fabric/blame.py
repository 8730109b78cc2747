"""From the pairs that failed to the ports at fault."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from statistics import mode
from typing import Literal, NamedTuple

from .model import Port


@dataclass(frozen=True)
class Symptom:
    """`what` goes after a port's name. `incoming` words it for the receiving port, where that differs."""

    what: str
    fix: str
    incoming: str | None = None


@dataclass(frozen=True)
class Attempt:
    source: Port
    target: Port
    symptom: Symptom | None


@dataclass(frozen=True)
class Blame:
    """The fault is in one `port`, in `either` of two, on the `path` between good ports, or in the whole `rail`."""

    scope: Literal["port", "either", "path", "rail"]
    ports: tuple[Port, ...]
    symptom: Symptom
    is_incoming: bool = False


class _End(NamedTuple):
    port: Port
    is_incoming: bool


def blame(attempts: Sequence[Attempt], *, directed: bool = False) -> list[Blame]:
    """Judge one rail. With `directed`, a port's sending and receiving are judged apart."""

    def ends(attempt: Attempt) -> tuple[_End, _End]:
        return _End(attempt.source, False), _End(attempt.target, directed)

    failed = [attempt for attempt in attempts if attempt.symptom]
    if failed and len(failed) == len(attempts) and len(_ports(attempts)) > 2:
        return [Blame("rail", _ports(failed), _usual(failed))]

    cleared = {end for attempt in attempts if not attempt.symptom for end in ends(attempt)}
    failures: dict[_End, list[Attempt]] = defaultdict(list)
    for attempt in failed:
        for end in ends(attempt):
            failures[end].append(attempt)
    # A port that works with nobody, and fails with one that works with others.
    guilty = [end for end, some in failures.items() if end not in cleared and any(cleared & {*ends(t)} for t in some)]
    rest = [attempt for attempt in failed if not any(end in guilty for end in ends(attempt))]

    # A port that loses only some packets passes now and then.
    tried, left = (Counter(end for attempt in some for end in ends(attempt)) for some in (attempts, rest))
    flaky = {end for end in left if 2 * left[end] > tried[end] and len(_ports(failures[end])) > 2}
    if all(len(flaky.intersection(ends(attempt))) == 1 for attempt in rest):
        guilty, rest = [*guilty, *(end for end in left if end in flaky)], []

    between = [attempt for attempt in rest if cleared.issuperset(ends(attempt))]
    if 2 * len(between) > len(failed):
        # If the fabric is split, a good port whose partners are all on the other side would look guilty.
        return [Blame("path", _ports(failed), _usual(failed))]
    verdicts = {end.port: _against(end, failures[end]) for end in sorted(guilty, key=lambda end: not end.is_incoming)}
    undecided: dict[frozenset[Port], list[Attempt]] = defaultdict(list)
    for attempt in (attempt for attempt in rest if not cleared.issuperset(ends(attempt))):
        undecided[frozenset((attempt.source, attempt.target))].append(attempt)
    return [
        *verdicts.values(),
        *(Blame("either", _ports(pair_failures), _usual(pair_failures)) for pair_failures in undecided.values()),
        *([Blame("path", _ports(between), _usual(between))] if between else []),
    ]


def _against(end: _End, failed: Sequence[Attempt]) -> Blame:
    """Prefer what the port itself measured: only it can see which rail it is plugged into."""
    from_port = [attempt for attempt in failed if attempt.source == end.port]
    return Blame("port", (end.port,), _usual(from_port or failed), end.is_incoming)


def _ports(attempts: Iterable[Attempt]) -> tuple[Port, ...]:
    return tuple(dict.fromkeys(port for attempt in attempts for port in (attempt.source, attempt.target)))


def _usual(failed: Iterable[Attempt]) -> Symptom:
    return mode(attempt.symptom for attempt in failed if attempt.symptom)
