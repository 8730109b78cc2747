"""A log as pieces of whole lines, each with a copy in lower case in which the search is done."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from ...module_utils.engine import engine_log

# The size in which a log is best given.
PIECE = 2**20
# Of a longer line, this much on each side of a match is read.
_REACH = 2000
# A piece is cut before a traceback that may go on in the next one.
_LONGEST_TRACEBACK = 2**16
# Colour codes as a terminal, syslog, `cat -v` and JSON write them, and with the escape character lost in a paste.
_COLOUR = re.compile(r"(?:\x1b|#033|\^\[|\\u001b|\\x1b|\ufffd)\[[0-9;]{0,20}[A-Za-z]|\[[0-9;]{1,12}m")
_ENDS_A_TRACEBACK = re.compile(r'http/1.1" |(?:^| )info[ :]')
_LOWER = bytes.maketrans(b"ABCDEFGHIJKLMNOPQRSTUVWXYZ\r", b"abcdefghijklmnopqrstuvwxyz\n")


@dataclass(frozen=True)
class Piece:
    """`lower` is as long as `text`. `offset` is where they begin in the log."""

    text: str
    lower: str
    offset: int

    def part(self, begin: int, end: int) -> "Piece":
        return Piece(self.text[begin:end], self.lower[begin:end], self.offset + begin)

    def lines_with(self, words: str, start: int = 0) -> Iterator[tuple[int, int]]:
        while (at := self.lower.find(words, start)) >= 0:
            begin = max(self.lower.rfind("\n", max(at - _REACH, 0), at) + 1, at - _REACH)
            end = self.lower.find("\n", at, at + _REACH)
            start = end if end >= 0 else min(at + _REACH, len(self.lower))
            yield begin, start


def pieces_of(texts: Iterable[str]) -> Iterator[Piece]:
    offset = 0
    for text in _whole_lines(texts):
        # Not str.lower(), which changes the length of some texts.
        yield _without_clients(Piece(text, text.encode("ascii", "replace").translate(_LOWER).decode(), offset))
        offset += len(text)


def _whole_lines(texts: Iterable[str]) -> Iterator[str]:
    held = ""
    for more in texts:
        held += more
        if len(held) < PIECE:
            continue
        text = _COLOUR.sub("", held)
        end = max(text.rfind("\n"), text.rfind("\r")) + 1
        if len(text) - end > 2 * _REACH:
            yield text
            held = text[-_REACH:]
            continue
        if (calm := text.rfind("INFO", max(end - _LONGEST_TRACEBACK, 0), end)) >= 0:
            end = text.find("\n", calm, end) + 1 or end
        yield text[:end]
        held = text[end:]
    yield _COLOUR.sub("", held) + "\n"


def _without_clients(piece: Piece) -> Piece:
    """A refused request is no fault of the service, and a logged prompt may quote any error."""
    lines = [line for words in engine_log.OF_A_CLIENT for line in piece.lines_with(words)]
    lines += (
        line for begin, __ in piece.lines_with(engine_log.UNPARSED_CALL) for line in _reported_after(piece, begin)
    )
    lines += (line for begin, __ in _refusals(piece) for line in _reported_before(piece, begin))
    if not lines:
        return piece
    blanked = bytearray(piece.lower, "ascii")
    for begin, end in lines:
        blanked[begin:end] = b" " * (end - begin)
    return Piece(piece.text, blanked.decode(), piece.offset)


def _refusals(piece: Piece) -> Iterator[tuple[int, int]]:
    """Where the API server has answered with a status of 4xx, or has logged an error that only a client causes."""
    for words in ('http/1.1" 4', *engine_log.CLIENTS_ERRORS):
        yield from ((begin, end) for begin, end in piece.lines_with(words) if '"get ' not in piece.lower[begin:end])


def _reported_before(piece: Piece, begin: int) -> list[tuple[int, int]]:
    """The API server's own traceback that leads up to this line. Other processes' lines stay."""
    limit, lines = max(begin - _LONGEST_TRACEBACK, 0), []
    is_status = 'http/1.1" 4' in piece.lower[begin : piece.lower.find("\n", begin)]
    while begin > limit:
        end, begin = begin - 1, piece.lower.rfind("\n", 0, begin - 1) + 1
        line = piece.lower[begin:end]
        # The traceback of a request that got 500 comes after its status.
        if is_status and ('http/1.1" 5' in line or "exception in asgi application" in line):
            return []
        if _ENDS_A_TRACEBACK.search(line) or any(words in line for words in engine_log.CLIENTS_ERRORS):
            break
        if engine_log.is_of_the_api_server(line):
            lines.append((begin, end))
    return lines


def _reported_after(piece: Piece, begin: int) -> Iterator[tuple[int, int]]:
    """This line and its traceback, whose every line names the same place in the source."""
    end = piece.lower.find("\n", begin)
    place = re.search(r"\[\w+\.py:\d+\]", piece.lower[begin:end])
    while place and end >= 0 and place[0] in piece.lower[begin:end]:
        yield begin, end
        begin, end = end + 1, piece.lower.find("\n", end + 1)
        if engine_log.UNPARSED_CALL in piece.lower[begin:end]:
            return
