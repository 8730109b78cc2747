"""One request's way through the relay: read whole, judged, sent on as it came, and its answer copied back."""

from __future__ import annotations

import asyncio
import contextlib
import time
from collections.abc import Iterator
from typing import TypedDict, cast

from . import affinity, messages
from .admission import Headers, Limits
from .judging import Judge
from .messages import Head
from .refusals import Refusal, too_large

# How long a request waits for a replica, so that a reload or a blink of the network fails none.
HOLD_SECONDS = 1.5
NOT_READY = "No replica is ready."
_ASK_AGAIN_SECONDS = 0.05
_SILENCE_SECONDS = 60
_DISCARD_SECONDS, _DISCARD_SILENCE_SECONDS = 60, 2
_CUT_OFF = (OSError, asyncio.IncompleteReadError, asyncio.LimitOverrunError)


class Settings(TypedDict):
    """`body_limit` and `memory`, which is each worker's room for bodies, are in MiB."""

    address: str
    port: int
    balancer_port: int
    workers: int
    memory: int
    body_limit: int
    limits: Limits
    balance: str
    engines: list[str]


class Room:
    """Counts bytes that have arrived, so that a slow upload takes up no more than it has sent."""

    def __init__(self, size: int) -> None:
        self._free = size
        # Each body's size, and the sum of its bytes' times of arrival.
        self._held: dict[Exchange, tuple[int, float]] = {}

    def take(self, exchange: Exchange, size: int) -> None:
        """When it is full, the body that has held the most for the longest goes. That spares small and quick ones."""
        now = time.monotonic()
        held, arrivals = self._held.get(exchange, (0, 0.0))
        self._held[exchange] = (held + size, arrivals + size * now)
        self._free -= size
        while self._free < 0:
            byte_seconds = {holder: held * now - arrivals for holder, (held, arrivals) in self._held.items()}
            costliest = max(byte_seconds, key=byte_seconds.__getitem__)
            self.release(costliest)
            refusal = Refusal("Too many large requests are arriving at once. Try again.", status=503)
            if costliest is exchange:
                raise refusal
            costliest.interrupt(refusal)

    def release(self, exchange: Exchange) -> None:
        self._free += self._held.pop(exchange, (0, 0.0))[0]


class Exchange:
    """It is made and run in a task of its own."""

    def __init__(
        self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter, settings: Settings, judge: Judge, room: Room
    ) -> None:
        self._reader, self._writer = reader, writer
        self._settings, self._judge, self._room = settings, judge, room
        self._task = cast("asyncio.Task[None]", asyncio.current_task())
        self._body = bytearray()
        self._upload = messages.Upload(reader, 0)
        self._interruption: Refusal | None = None

    def interrupt(self, refusal: Refusal | None) -> None:
        self._interruption = refusal
        self._task.cancel()

    async def run(self) -> None:
        try:
            with contextlib.suppress(*_CUT_OFF):
                if refusal := await self._outcome():
                    await self._discard_upload()
                    self._writer.write(messages.answer_to(refusal))
        finally:
            self._writer.close()
        with contextlib.suppress(OSError):
            await self._writer.wait_closed()

    async def _outcome(self) -> Refusal | None:
        try:
            head = await self._receive()
            with self._until_hang_up():
                await self._pass_on(head, await self._admit(head))
        except Refusal as refusal:
            # A copy, since the traceback holds the body.
            return Refusal(refusal.message, refusal.field, refusal.status)
        except asyncio.CancelledError:
            return self._interruption
        finally:
            self._drop_body()
        return None

    async def _receive(self) -> Head:
        most = self._settings["body_limit"] * 2**20
        with self._unless_silent():
            head = messages.read_head(await self._reader.readuntil(messages.END_OF_HEAD))
        is_too_large = (head.length or 0) > most
        # A client that waits for leave to send is told before it sends anything.
        if not (is_too_large and head.expects_continue):
            self._upload = messages.Upload(self._reader, head.length)
        if is_too_large:
            raise too_large(self._settings["body_limit"])
        if head.expects_continue:
            self._writer.write(messages.CONTINUE)
        while True:
            with self._unless_silent():
                piece = await self._upload.read()
            if not piece:
                return head
            if len(self._body) + len(piece) > most:
                raise too_large(self._settings["body_limit"])
            self._room.take(self, len(piece))
            self._body += piece

    @contextlib.contextmanager
    def _unless_silent(self) -> Iterator[None]:
        refusal = Refusal(f"Nothing more of the request came for {_SILENCE_SECONDS} s.", status=408)
        timer = asyncio.get_running_loop().call_later(_SILENCE_SECONDS, self.interrupt, refusal)
        try:
            yield
        finally:
            timer.cancel()

    @contextlib.contextmanager
    def _until_hang_up(self) -> Iterator[None]:
        async def watch() -> None:
            with contextlib.suppress(OSError):
                while await self._reader.read(messages.PIECE):
                    pass
            self.interrupt(None)

        watcher = asyncio.create_task(watch())
        try:
            yield
        finally:
            watcher.cancel()

    async def _discard_upload(self) -> None:
        """Most clients read no answer until they have sent all, and would see only a broken pipe."""
        deadline = time.monotonic() + _DISCARD_SECONDS
        with contextlib.suppress(asyncio.TimeoutError, Refusal):
            while time.monotonic() < deadline:
                piece = await asyncio.wait_for(self._upload.read(), _DISCARD_SILENCE_SECONDS)
                if not piece:
                    return

    async def _admit(self, head: Head) -> Headers:
        """Return the headers that tell HAProxy where the request belongs."""
        if head.method == "GET":
            self._drop_body()
            return []
        key = await self._judge.admit(head, cast("bytes", self._body))
        return list(zip(affinity.CHOICE_HEADERS, affinity.choices(key, self._settings["engines"]))) if key else []

    async def _pass_on(self, head: Head, choices: Headers) -> None:
        reader, writer, answer = await self._await_replica(head.passed_on(len(self._body), choices))
        try:
            if messages.status_of(answer) == b"100":
                answer = await self._send_body(reader, writer)
            self._drop_body()
            while answer:
                self._writer.write(answer)
                await self._writer.drain()
                answer = await reader.read(messages.PIECE)
        finally:
            # This ends the engine's request, if it has not ended.
            writer.transport.abort()

    async def _await_replica(self, head: bytes) -> tuple[asyncio.StreamReader, asyncio.StreamWriter, bytes]:
        """Only the head is sent more than once, and HAProxy passes none on without its body."""
        deadline = time.monotonic() + HOLD_SECONDS
        while True:
            with contextlib.suppress(*_CUT_OFF), contextlib.ExitStack() as unless_ready:
                reader, writer = await asyncio.open_connection(
                    self._settings["address"], self._settings["balancer_port"]
                )
                unless_ready.callback(writer.transport.abort)
                writer.write(head)
                answer = await reader.readuntil(messages.END_OF_HEAD)
                if messages.status_of(answer) != b"503":
                    unless_ready.pop_all()
                    return reader, writer, answer
            if time.monotonic() > deadline:
                raise Refusal(NOT_READY, status=503)
            await asyncio.sleep(_ASK_AGAIN_SECONDS)

    async def _send_body(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> bytes:
        """Return the start of the answer."""
        with contextlib.suppress(OSError):
            for start in range(0, len(self._body), messages.PIECE):
                writer.write(self._body[start : start + messages.PIECE])
                await writer.drain()
            self._drop_body()
            if answer := await reader.read(messages.PIECE):
                return answer
        raise Refusal("The replica ended the request with no answer.", status=502)

    def _drop_body(self) -> None:
        self._body = bytearray()
        self._room.release(self)
