"""One pass over a log of any size, which keeps only the first line of each known fault."""

import functools
import re
import string
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field

from ...module_utils.engine.engine_log import CAUSE, first_error
from ..base.tables import table

# The most telling first. A hint has several causes, and a consequence follows from another process's fault.
STRENGTHS = ("cause", "hint", "consequence")
CONSEQUENCE = STRENGTHS.index("consequence")
_AREAS = ("network", "machine", "engine", "supervisor")


@dataclass(frozen=True, eq=False)
class Signature:
    """Each of `lines` is pieces of text in their order. docs/troubleshooting.md explains the rest."""

    name: str
    kind: str
    cause: str
    fix: str
    lines: tuple[tuple[str, ...], ...]
    unless: tuple[str, ...]
    until: tuple[str, ...]
    strength: int
    passing: bool
    alternatives: tuple[str, ...]


@functools.cache
def signatures() -> dict[str, Signature]:
    entries = (entry for area in _AREAS for entry in table(f"signatures/{area}").items())
    return {
        name: Signature(
            name,
            entry["kind"],
            entry["cause"],
            entry["fix"],
            tuple(tuple(line.lower().split("*")) for line in entry["lines"]),
            tuple(entry.get("unless", ())),
            tuple(entry.get("until", ())),
            STRENGTHS.index(entry.get("strength", "cause")),
            entry.get("passing", False),
            tuple(entry.get("or", ())),
        )
        for name, entry in entries
    }


# The size in which a log is best given.
PIECE = 2**20
_STARTED = ("application startup complete", "rackrail: serving")
# Colour codes as a terminal, syslog, `cat -v` and JSON write them, and with the escape character lost in a paste.
_COLOUR = re.compile(r"(?:\x1b|#033|\^\[|\\u001b|\\x1b|\ufffd)\[[0-9;]{0,20}[A-Za-z]|\[[0-9;]{1,12}m")
_AN_ERROR = re.compile(r"\b(?:\w{1,40}\.){0,6}\w{0,60}(?:Error|Exception): ")
# Of a longer line, this much on each side of a match is read.
_REACH = 2000
_LETTERS = bytes(byte if chr(byte) in string.ascii_lowercase else 32 for byte in range(256))
_LOWER = bytes.maketrans(b"ABCDEFGHIJKLMNOPQRSTUVWXYZ\r", b"abcdefghijklmnopqrstuvwxyz\n")


@dataclass(frozen=True)
class Match:
    """`place` is where the line begins in the log, and `length` is how much of it the signature matches."""

    signature: Signature
    line: str
    place: int
    length: int


@dataclass
class Scan:
    """`overcome` is what came before the last start that succeeded. `error` is the first since, known or not."""

    standing: dict[str, Match] = field(default_factory=dict)
    overcome: dict[str, Match] = field(default_factory=dict)
    error: str | None = None


def scan(pieces: Iterable[str]) -> Scan:
    found, offset = Scan(), 0
    for text in _whole_lines(pieces):
        # Not str.lower(), which changes the length of some texts.
        lower = text.encode("ascii", "replace").translate(_LOWER).decode()
        if (started := max(map(lower.rfind, _STARTED))) >= 0:
            found.overcome = {**found.standing, **found.overcome}
            _look(text, lower[:started], 0, offset, found.overcome)
            found.standing, found.error = {}, None
        _look(text, lower, max(started, 0), offset, found.standing)
        found.error = found.error or _first_error(text, lower, max(started, 0))
        offset += len(text)
    found.overcome = {name: match for name, match in found.overcome.items() if _outlasts_a_start(match.signature)}
    return found


def _outlasts_a_start(signature: Signature) -> bool:
    return not (signature.passing or signature.until or signature.strength == CONSEQUENCE)


def _whole_lines(pieces: Iterable[str]) -> Iterator[str]:
    rest = ""
    for piece in pieces:
        text = _COLOUR.sub("", rest + piece)
        end = max(text.rfind("\n"), text.rfind("\r")) + 1
        is_endless = len(text) - end > 2 * _REACH
        yield text if is_endless else text[:end]
        rest = text[-_REACH:] if is_endless else text[end:]
    yield rest


def _lines_with(piece: str, lower: str, start: int) -> Iterator[tuple[int, int]]:
    while (at := lower.find(piece, start)) >= 0:
        begin = max(lower.rfind("\n", max(at - _REACH, 0), at) + 1, at - _REACH)
        end = lower.find("\n", at, at + _REACH)
        start = end if end >= 0 else at + _REACH
        yield begin, start


def _look(text: str, lower: str, start: int, offset: int, seen: dict[str, Match]) -> None:
    # A log has few distinct words. Checking those first rules out most signatures without a search of the whole text.
    vocabulary = b" ".join(set(lower[start:].encode().translate(_LETTERS).split())).decode()
    for name, signature in signatures().items():
        if (ended := max((lower.rfind(words, start) for words in signature.until), default=-1)) >= 0:
            seen.pop(name, None)
        if name in seen:
            continue
        begin = max(start, lower.rfind("\n", 0, max(ended, 0)) + 1)
        possible = (pieces for pieces in signature.lines if all(word in vocabulary for word in _words(pieces)))
        if places := [(place, pieces) for pieces in possible if (place := _find(pieces, signature, lower, begin))]:
            (begin, end), pieces = min(places, key=lambda entry: (entry[0][0], -len("".join(entry[1]))))
            seen[name] = Match(signature, text[begin:end].strip(), offset + begin, len("".join(pieces)))


@functools.cache
def _words(pieces: tuple[str, ...]) -> list[str]:
    return sorted(re.findall("[a-z]+", " ".join(pieces)), key=len, reverse=True)


def _find(pieces: Sequence[str], signature: Signature, lower: str, start: int) -> tuple[int, int] | None:
    for begin, end in _lines_with(max(pieces, key=len), lower, start):
        if _has(line := lower[begin:end], pieces) and not any(word in line for word in signature.unless):
            return begin, end
    return None


def _has(line: str, pieces: Sequence[str]) -> bool:
    at = 0
    for piece in pieces:
        if (at := line.find(piece, at)) < 0:
            return False
        at += len(piece)
    return True


def _first_error(text: str, lower: str, start: int) -> str | None:
    for begin, end in _lines_with("error: ", lower, start):
        found = _AN_ERROR.search(text, begin, end)
        if found and not any(word in lower[begin : found.start()] for word in ("warn", "info", "debug")):
            error = first_error([(0, text[found.start() : end])])
            if error and error["kind"] == CAUSE:
                return error["text"]
    return None
