"""One request's way through the relay: read whole, judged, sent on as it came, and its answer copied back."""

from __future__ import annotations

import asyncio
import contextlib
import time
from collections.abc import Iterator
from typing import TypedDict, cast

from . import admission, affinity, lookups, messages, routes
from .admission import Headers, Limits
from .judging import Judge
from .messages import Head
from .refusals import NO_ANSWER, NOT_READY, Refusal, too_large
from .room import Room

# How long a request waits for a replica, so that a reload or a blink of the network fails none.
HOLD_SECONDS = 1.5
ASK_AGAIN_SECONDS = 0.05
SILENCE_SECONDS = 60
TOO_SILENT = (f"Nothing more of the request came for {SILENCE_SECONDS} s.", None, 408)
DISCARD_SECONDS, _DISCARD_SILENCE_SECONDS = 60, 2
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


class Exchange:
    """It is made and run in a task of its own."""

    def __init__(
        self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter, settings: Settings, judge: Judge, room: Room
    ) -> None:
        self._reader, self._writer = reader, writer
        self._settings, self._judge, self._room = settings, judge, room
        self._balancer = (settings["address"], settings["balancer_port"])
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
                if head.method == "GET" and head.path.startswith(f"{routes.MODELS}/"):
                    self._writer.write(messages.answer(200, await lookups.model(self._balancer, head.path)))
                else:
                    await self._pass_on(head, await self._admit(head))
        except Refusal as refusal:
            # A copy, since the traceback holds the body.
            return refusal.copy()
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
        timer = asyncio.get_running_loop().call_later(SILENCE_SECONDS, self.interrupt, Refusal(*TOO_SILENT))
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
        deadline = time.monotonic() + DISCARD_SECONDS
        with contextlib.suppress(asyncio.TimeoutError, Refusal):
            while time.monotonic() < deadline:
                piece = await asyncio.wait_for(self._upload.read(), _DISCARD_SILENCE_SECONDS)
                if not piece:
                    return

    async def _admit(self, head: Head) -> Headers:
        """Return the headers that tell HAProxy where the request belongs."""
        settings, body = self._settings, cast("bytes", self._body)

        def judge() -> tuple[str | None, str | None]:
            fields = admission.admit(head.path, head.headers, body, settings["limits"])
            key = affinity.key_of(settings["balance"], head.path, head.headers, fields)
            return key, lookups.continued_response(head.path, fields)

        key, stored = None, routes.stored_response_in(head.method, head.path)
        if head.method == "GET" or stored:
            self._drop_body()
        else:
            key, stored = await self._judge.run(head.path, body, judge)
        if stored and (holder := await lookups.holder_of(self._balancer, stored, settings["engines"])):
            return [(routes.ENGINE_HEADER, holder)]
        return list(zip(affinity.CHOICE_HEADERS, affinity.choices(key, settings["engines"]))) if key else []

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
                reader, writer = await asyncio.open_connection(*self._balancer)
                unless_ready.callback(writer.transport.abort)
                writer.write(head)
                answer = await reader.readuntil(messages.END_OF_HEAD)
                if messages.status_of(answer) != b"503":
                    unless_ready.pop_all()
                    return reader, writer, answer
            if time.monotonic() > deadline:
                raise Refusal(NOT_READY, status=503)
            await asyncio.sleep(ASK_AGAIN_SECONDS)

    async def _send_body(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> bytes:
        """Return the start of the answer."""
        with contextlib.suppress(OSError):
            for start in range(0, len(self._body), messages.PIECE):
                writer.write(self._body[start : start + messages.PIECE])
                await writer.drain()
            self._drop_body()
            if answer := await reader.read(messages.PIECE):
                return answer
        raise Refusal(NO_ANSWER, status=502)

    def _drop_body(self) -> None:
        self._body = bytearray()
        self._room.release(self)
