"""Mistakes, gathered so that they can all be reported at once."""

import contextlib
import dataclasses
import difflib
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

_HOSTS_NAMED = 4


@dataclass(frozen=True)
class Problem:
    what: str
    fix: str
    setting: str = ""
    host: str = ""
    bad_input: bool = True
    # Hosts that each have the same mistake in a file of their own are still reported together.
    place: str = dataclasses.field(default="", compare=False)


class Refusal(Exception):
    def __init__(self, *problems: Problem) -> None:
        self.problems = problems
        super().__init__(describe(problems))

    @property
    def bad_input(self) -> bool:
        return any(problem.bad_input for problem in self.problems)


def refusal(what: str, fix: str, setting: str = "") -> Refusal:
    """The inventory asks for something impossible."""
    return Refusal(Problem(what, fix, setting))


def fault(what: str, fix: str, host: str = "") -> Refusal:
    """The inventory is good, but a node is not."""
    return Refusal(Problem(what, fix, host=host, bad_input=False))


class Problems:
    def __init__(self, found: Iterable[Problem] = ()) -> None:
        self._found = list(found)

    def __bool__(self) -> bool:
        return bool(self._found)

    @property
    def found(self) -> tuple[Problem, ...]:
        return tuple(self._found)

    def add(self, what: str, fix: str, setting: str = "", host: str = "") -> None:
        self._found.append(Problem(what, fix, setting, host))

    @contextlib.contextmanager
    def collect(self, setting: str = "", host: str = "") -> Iterator[None]:
        """Note a refusal, say where it arose, and go on after the block."""
        try:
            yield
        except Refusal as refused:
            for problem in refused.problems:
                path = ".".join(filter(None, (setting, problem.setting)))
                self._found.append(dataclasses.replace(problem, setting=path, host=problem.host or host))

    def raise_any(self) -> None:
        if self._found:
            raise Refusal(*self._found)


def describe(problems: Sequence[Problem]) -> str:
    """A mistake that many hosts have is reported once."""
    hosts_of: dict[Problem, list[str]] = {}
    for problem in problems:
        hosts_of.setdefault(dataclasses.replace(problem, host=""), []).append(problem.host)
    paragraphs = []
    for problem, hosts in hosts_of.items():
        where = "".join(f"{part}: " for part in (listing(filter(None, hosts)), problem.setting) if part)
        place = f"\n  See {problem.place}" if problem.place else ""
        paragraphs.append(f"{where}{problem.what}.\n  {problem.fix}{place}")
    return "\n".join(paragraphs)


def listing(hosts: Iterable[str]) -> str:
    names = list(dict.fromkeys(hosts))
    rest = f" and {len(names) - _HOSTS_NAMED} more" if len(names) > _HOSTS_NAMED else ""
    return ", ".join(names[:_HOSTS_NAMED]) + rest


def closest(word: str, known: Iterable[str], likeness: float) -> str | None:
    return next(iter(difflib.get_close_matches(word, sorted(known), n=1, cutoff=likeness)), None)


def did_you_mean(word: str, known: Iterable[str], otherwise: str = "") -> str:
    choices = sorted(known)
    close = closest(word, choices, 0.8 if otherwise else 0.7)
    return f"Did you mean {close}?" if close else otherwise or f"Choose from: {', '.join(choices)}."
