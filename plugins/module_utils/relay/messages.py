"""As much of HTTP/1.1 as it takes to stand between two of HAProxy's ports, one request to a connection."""

from __future__ import annotations

import asyncio
import re
from dataclasses import dataclass
from http import HTTPStatus

from .admission import Headers
from .affinity import CHOICE_HEADERS
from .refusals import NOT_READY, UNSENT_HEADER, Refusal

PIECE = 2**18
END_OF_HEAD = b"\r\n\r\n"
CONTINUE = b"HTTP/1.1 100 Continue\r\n\r\n"
# HAProxy finds the path in a whole URL in the same way.
_REQUEST_LINE = re.compile(r"([A-Z]+) (?:[A-Za-z][\w+.-]*://[^/ ]*)?(/[^? ]*)(\?[^ ]*)? HTTP/1\.[01]")
_NOT_PASSED_ON = {
    *("connection", "keep-alive", "upgrade", "te", "trailer", "expect", "transfer-encoding", "content-length"),
    *CHOICE_HEADERS,
}
_MALFORMED = "The request is not valid HTTP/1.1."


@dataclass(frozen=True)
class Head:
    """`length` is None for a chunked body."""

    method: str
    path: str
    query: str
    headers: Headers
    length: int | None

    @property
    def expects_continue(self) -> bool:
        return any(name == "expect" and value.lower() == "100-continue" for name, value in self.headers)

    def passed_on(self, length: int, added: Headers) -> bytes:
        """With a body, it asks HAProxy to say first whether a replica is ready for it."""
        dropped = {*_NOT_PASSED_ON, *dict(added)}
        headers = [(name, value) for name, value in self.headers if name not in dropped]
        if "host" not in dict(headers):
            headers.append(("host", "localhost"))
        if length:
            headers += [("content-length", str(length)), ("expect", "100-continue")]
        lines = [f"{name}: {value}" for name, value in (*headers, *added, ("connection", "close"))]
        return "\r\n".join([f"{self.method} {self.path}{self.query} HTTP/1.1", *lines]).encode("latin-1") + END_OF_HEAD


def read_head(raw: bytes) -> Head:
    first, *lines = raw.decode("latin-1").removesuffix("\r\n\r\n").split("\r\n")
    headers = [(name.lower(), value.strip(" \t")) for name, __, value in (line.partition(":") for line in lines)]
    given = dict(headers)
    request, length = _REQUEST_LINE.fullmatch(first), given.get("content-length", "0")
    encoding = given.get("transfer-encoding", "").lower()
    if not request or not re.fullmatch(r"[0-9]{1,20}", length) or encoding not in ("", "chunked"):
        raise Refusal(_MALFORMED)
    return Head(request[1], request[2], request[3] or "", headers, None if encoding else int(length))


class Upload:
    """A request's body as it arrives."""

    def __init__(self, reader: asyncio.StreamReader, length: int | None) -> None:
        self._reader = reader
        self._left, self._has_more_chunks = length or 0, length is None

    async def read(self) -> bytes:
        """The next piece, which is empty at the end."""
        if not self._left and self._has_more_chunks:
            # The line break that ends a chunk's data comes before the next one's size.
            line = await self._line() or await self._line()
            self._left = _chunk_size(line)
            self._has_more_chunks = self._left > 0
            while not self._has_more_chunks and await self._line():
                pass
        if not self._left:
            return b""
        if not (piece := await self._reader.read(min(self._left, PIECE))):
            raise ConnectionResetError
        self._left -= len(piece)
        return piece

    async def _line(self) -> bytes:
        return (await self._reader.readuntil(b"\r\n"))[:-2]


def _chunk_size(line: bytes) -> int:
    if not (size := re.match(rb"[0-9A-Fa-f]{1,16}(?=[;\s]|$)", line)):
        raise Refusal(_MALFORMED)
    return int(size[0], 16)


def status_of(head: bytes) -> bytes:
    return head.partition(b" ")[2][:3]


def answer(status: int, body: bytes, headers: Headers = ()) -> bytes:
    lines = [f"HTTP/1.1 {status} {HTTPStatus(status).phrase}", "connection: close"]
    lines += ["content-type: application/json", f"content-length: {len(body)}", *map(": ".join, headers)]
    return "\r\n".join(lines).encode() + END_OF_HEAD + body


def answer_to(refusal: Refusal) -> bytes:
    unsent = {UNSENT_HEADER: "1"} if refusal.message == NOT_READY else {}
    return answer(refusal.status, refusal.body(), [*refusal.headers().items(), *unsent.items()])
