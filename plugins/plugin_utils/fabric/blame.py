"""From the pairs that failed to the ports at fault."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

from .model import Port


@dataclass(frozen=True)
class Symptom:
    """`what` goes after a port's name. `incoming` words it for the receiving port, where that differs."""

    what: str
    fix: str
    incoming: str | None = None


@dataclass(frozen=True)
class Trial:
    source: Port
    target: Port
    symptom: Symptom | None


@dataclass(frozen=True)
class Verdict:
    """The fault is in one `port`, in `either` of two, on the `path` between good ports, or in the whole `rail`."""

    scope: Literal["port", "either", "path", "rail"]
    ports: tuple[Port, ...]
    symptom: Symptom
    is_incoming: bool = False


class _End(NamedTuple):
    port: Port
    is_incoming: bool


def blame(trials: Sequence[Trial], *, directed: bool = False) -> list[Verdict]:
    """Judge one rail. With `directed`, a port's sending and receiving are judged apart."""

    def ends(trial: Trial) -> tuple[_End, _End]:
        return _End(trial.source, False), _End(trial.target, directed)

    failed = [trial for trial in trials if trial.symptom]
    if failed and len(failed) == len(trials) and len(_ports(trials)) > 2:
        return [Verdict("rail", _ports(failed), _usual(failed))]

    cleared = {end for trial in trials if not trial.symptom for end in ends(trial)}
    failures: dict[_End, list[Trial]] = defaultdict(list)
    for trial in failed:
        for end in ends(trial):
            failures[end].append(trial)
    # A port that works with nobody, and fails with one that works with others.
    guilty = [end for end, own in failures.items() if end not in cleared and any(cleared & {*ends(t)} for t in own)]
    rest = [trial for trial in failed if not any(end in guilty for end in ends(trial))]

    # A port that loses only some packets passes now and then.
    tried, left = (Counter(end for trial in some for end in ends(trial)) for some in (trials, rest))
    flaky = {end for end in left if 2 * left[end] > tried[end] and len(_ports(failures[end])) > 2}
    if all(len(flaky.intersection(ends(trial))) == 1 for trial in rest):
        guilty, rest = [*guilty, *(end for end in left if end in flaky)], []

    between = [trial for trial in rest if cleared.issuperset(ends(trial))]
    if 2 * len(between) > len(failed):
        # With the fabric in pieces, a good port whose partners all lie across the break would look guilty.
        return [Verdict("path", _ports(failed), _usual(failed))]
    verdicts = {end.port: _against(end, failures[end]) for end in sorted(guilty, key=lambda end: not end.is_incoming)}
    undecided: dict[frozenset[Port], list[Trial]] = defaultdict(list)
    for trial in (trial for trial in rest if not cleared.issuperset(ends(trial))):
        undecided[frozenset((trial.source, trial.target))].append(trial)
    return [
        *verdicts.values(),
        *(Verdict("either", _ports(own), _usual(own)) for own in undecided.values()),
        *([Verdict("path", _ports(between), _usual(between))] if between else []),
    ]


def _against(end: _End, failed: Sequence[Trial]) -> Verdict:
    """A port's own view tells most: only it can see which rail it is plugged into."""
    own_view = [trial for trial in failed if trial.source == end.port]
    return Verdict("port", (end.port,), _usual(own_view or failed), end.is_incoming)


def _ports(trials: Iterable[Trial]) -> tuple[Port, ...]:
    return tuple(dict.fromkeys(port for trial in trials for port in (trial.source, trial.target)))


def _usual(failed: Iterable[Trial]) -> Symptom:
    return Counter(trial.symptom for trial in failed if trial.symptom).most_common(1)[0][0]
