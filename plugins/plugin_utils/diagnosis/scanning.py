"""One pass over a log of any size. Of its latest failure, it keeps the first line of each known fault."""

import functools
import re
import string
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace

from ...module_utils.engine import engine_log
from .errors import Error, errors_in
from .log_text import Piece, pieces_of
from .signatures import Signature, signatures

_LETTERS = bytes(byte if chr(byte) in string.ascii_lowercase else 32 for byte in range(256))
_STARTING, _SERVING = "rackrail: starting", ("application startup complete", "rackrail: serving")
_STOPPING = ("rackrail: stopping", *engine_log.TOLD_TO_STOP)
_AFTER_A_STOP = tuple(f"rackrail: {word}" for word in ("waiting", "resting", "failed", "error"))
_TURNS = (_STARTING, *_SERVING, *_STOPPING, *_AFTER_A_STOP, *engine_log.LAUNCHED)
_TIME_LENGTH = len("2026-03-03T09:14:02.123456")
_STOPS_KEPT = 20


@dataclass(frozen=True)
class Match:
    """`place` is where the line begins in the log, and `length` is how much of it the signature matches."""

    signature: Signature
    line: str
    place: int
    length: int


@dataclass
class Attempt:
    """What one start of the engine has logged. `error` is the most telling one, known or not.

    The times are how lines begin, and mean something only in a journal. `ended` is when the next start began.
    """

    matches: dict[str, Match] = field(default_factory=dict)
    error: Error | None = None
    began: str = ""
    ended: str = ""
    has_served: bool = False
    has_stopped: bool = False

    def __bool__(self) -> bool:
        return bool(self.matches or self.error)

    @property
    def time(self) -> str:
        lines = [match.line for match in self.matches.values()] + ([self.error.line] if self.error else [])
        return min(map(time_of, lines), default="")


@dataclass
class Scan:
    """A start has succeeded since the `overcome` failure, and none since the `standing` one."""

    standing: Attempt = field(default_factory=Attempt)
    overcome: Attempt = field(default_factory=Attempt)
    stops: deque[str] = field(default_factory=lambda: deque(maxlen=_STOPS_KEPT))


def time_of(line: str) -> str:
    return line[:_TIME_LENGTH]


def scan(texts: Iterable[str]) -> Scan:
    found, current, is_stopping = Scan(), Attempt(), False
    for piece in pieces_of(texts):
        for passage, turn, line in _passages(piece):
            # An engine that is being stopped prints all sorts of errors. The kernel's lines still count.
            for part in _beside_a_stop(passage, line) if is_stopping else [passage]:
                _look(part, current)
            # Without our supervisor, only an engine that is launched after it has served marks a new start.
            if turn == _STARTING or (turn in engine_log.LAUNCHED and current.has_served):
                if current:
                    found.standing = replace(current, ended=time_of(line))
                current = Attempt(began=time_of(line))
            elif turn in _SERVING:
                found.overcome = (
                    _outlasting(replace(current, error=None)) or _outlasting(found.standing) or found.overcome
                )
                found.standing, current = Attempt(), Attempt(began=current.began, has_served=True)
            elif turn in _STOPPING:
                current.has_stopped = True
                found.stops.append(time_of(line))
            is_stopping = turn in _STOPPING if turn else is_stopping
    # A start that is still under way has not yet taken the place of the one that failed.
    is_telling = any(match.signature.is_telling for match in current.matches.values()) or current.error
    if current and (is_telling or current.has_stopped or not found.standing):
        found.standing = current
    return found


def _outlasting(attempt: Attempt) -> Attempt:
    matches = {name: match for name, match in attempt.matches.items() if match.signature.outlasts_a_start}
    return replace(attempt, matches=matches, error=attempt.error if attempt.error and attempt.error.is_cause else None)


def _passages(piece: Piece) -> Iterator[tuple[Piece, str | None, str]]:
    """The text up to and with each line at which a start begins, succeeds or is stopped; that turn; and the line."""
    turns = {span: turn for turn in reversed(_TURNS) for span in piece.lines_with(turn)}
    start = 0
    for (begin, end), turn in sorted(turns.items()):
        yield piece.part(start, end + 1), turn, piece.text[begin:end]
        start = end + 1
    yield piece.part(start, len(piece.text)), None, ""


def _beside_a_stop(passage: Piece, last_line: str) -> Iterator[Piece]:
    yield from (passage.part(begin, end + 1) for begin, end in passage.lines_with(" kernel: "))
    if last_line:
        yield passage.part(max(len(passage.text) - len(last_line) - 1, 0), len(passage.text))


def _look(passage: Piece, attempt: Attempt) -> None:
    lower, seen = passage.lower, attempt.matches
    # A log has few distinct words. Checking those first rules out most signatures without a search of the whole text.
    vocabulary = b" ".join(set(lower.encode().translate(_LETTERS).split())).decode()
    last = functools.cache(lower.rfind)
    for name, signature in signatures().items():
        if (ended := max(map(last, signature.until), default=-1)) >= 0:
            seen.pop(name, None)
        if name in seen:
            continue
        start = lower.rfind("\n", 0, max(ended, 0)) + 1
        possible = (pieces for pieces in signature.lines if all(word in vocabulary for word in _words(pieces)))
        if places := [(place, pieces) for pieces in possible if (place := _find(pieces, signature, passage, start))]:
            (begin, end), pieces = min(places, key=lambda entry: (entry[0][0], -len("".join(entry[1]))))
            line = passage.text[begin:end].strip()
            seen[name] = Match(signature, line, passage.offset + begin, len("".join(pieces)))
    served = max(map(last, engine_log.SERVED))
    if served >= 0 and attempt.error and attempt.error.is_vague:
        attempt.error = None
    if not (attempt.error and attempt.error.is_certain):
        errors = (
            error for error in errors_in(passage) if not (error.is_vague and error.place < passage.offset + served)
        )
        attempt.error = min(filter(None, (attempt.error, *errors)), default=None)


@functools.cache
def _words(pieces: tuple[str, ...]) -> list[str]:
    return sorted(re.findall("[a-z]+", " ".join(pieces)), key=len, reverse=True)


def _find(pieces: Sequence[str], signature: Signature, passage: Piece, start: int) -> tuple[int, int] | None:
    for begin, end in passage.lines_with(max(pieces, key=len), start):
        if _has(line := passage.lower[begin:end], pieces) and not any(word in line for word in signature.unless):
            return begin, end
    return None


def _has(line: str, pieces: Sequence[str]) -> bool:
    at = 0
    for piece in pieces:
        if (at := line.find(piece, at)) < 0:
            return False
        at += len(piece)
    return True
