"""One request's way through the gateway: its key and limits, its model, a service that is ready, and its bill."""

from __future__ import annotations

import asyncio
import contextlib
import time
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import datetime, timezone
from typing import cast

from ..contracts.gateway import CLIENT_HEADER, Key, Route
from ..relay import routes
from ..relay.exchange import ASK_AGAIN_SECONDS, DISCARD_SECONDS, HOLD_SECONDS, SILENCE_SECONDS, TOO_SILENT
from ..relay.judging import Judge
from ..relay.messages import CONTINUE
from ..relay.refusals import NOT_INFERENCE, Refusal, too_large
from ..relay.room import Room
from . import directory, requests
from .accounts import Account, Accounts
from .directory import Settings
from .doors import HOP_BY_HOP, Doors, headers_for_door
from .ledger import day_of
from .meters import Meter, StreamMeter

with contextlib.suppress(ImportError):
    import aiohttp
    from aiohttp import web

# As nginx logs a client that has hung up.
_HUNG_UP = 499
# A client that retries without a pause would take the others' share of the processor.
_REFUSAL_SECONDS = 0.2
_TOKENIZER_FOR = {
    **dict.fromkeys((routes.CHAT, routes.COMPLETIONS, routes.RESPONSES), routes.TOKENIZE),
    routes.MESSAGES: routes.COUNT_TOKENS,
}
_RECOUNT_SECONDS = 10


@dataclass(frozen=True)
class Worker:
    """What the requests of one process share."""

    settings: Settings
    accounts: Accounts
    doors: Doors
    judge: Judge
    room: Room
    exchanges: set[Exchange] = field(default_factory=set)


class Exchange:
    """It is made and run in a task of its own, which aiohttp cancels when the client hangs up."""

    def __init__(self, request: web.BaseRequest, worker: Worker) -> None:
        self._request, self._worker = request, worker
        self._path, self._began, self._clock = request.rel_url.raw_path, time.time(), time.monotonic()
        self._task = cast("asyncio.Task[object]", asyncio.current_task())
        self._account = Account(directory.OWN_KEY, day_of(self._began))
        self._body, self._is_sent = bytearray(), False
        self._awaits_leave = request.headers.get("expect", "").lower() == "100-continue"
        self._interruption: Refusal | None = None
        self._model = self._engines_model = self._route = ""
        self._status, self._first_byte = _HUNG_UP, cast("float | None", None)

    def interrupt(self, refusal: Refusal) -> None:
        """Once a request is on its way, its body is kept only in case it is needed again."""
        if self._is_sent:
            self._body = bytearray()
        else:
            self._interruption = refusal
            self._task.cancel()

    async def run(self) -> web.StreamResponse:
        self._worker.exchanges.add(self)
        try:
            outcome = await self._outcome()
            return await self._refuse(outcome) if isinstance(outcome, Refusal) else outcome
        finally:
            # In a task of its own, which no hang-up cancels.
            self._closing = asyncio.create_task(self._close())

    async def _close(self) -> None:
        try:
            await self._worker.accounts.settle(self._account)
            await self._recount()
        finally:
            self._drop_body()
            self._log()
            self._worker.exchanges.discard(self)

    async def _outcome(self) -> web.StreamResponse | Refusal:
        try:
            return await self._answer()
        except Refusal as refusal:
            # A copy, since the traceback holds the body.
            return refusal.copy()
        except asyncio.CancelledError:
            if self._interruption:
                return self._interruption
            raise

    async def _answer(self) -> web.StreamResponse:
        method, path, settings, account = self._request.method, self._path, self._worker.settings, self._account
        account.key = directory.name_of(self._request.headers, settings)
        key = settings["keys"][account.key]
        directory.require_valid(account.key, key, self._began)
        if method == "GET" and (path == routes.MODELS or path.startswith(f"{routes.MODELS}/")):
            self._route = routes.MODELS
            listed, self._status = directory.models_at(path, key), 200
            return web.json_response(listed)
        stored = routes.stored_response_in(method, path)
        if not (stored or (method == "POST" and path in routes.POST_PATHS)):
            raise Refusal(f"{method} {path[:100]}: {NOT_INFERENCE}", status=404)
        self._route = path.replace(stored, "ID") if stored else path
        await self._worker.accounts.admit(account, key)
        if stored:
            route = Route(service=await self._service_with(stored, key), model="", billed="", weight=1)
            return await self._pass_back(await self._send([route], None), None)

        await self._receive()
        content_type = "; ".join(self._request.headers.getall("content-type", ()))
        asked = await self._worker.judge.run(path, self._bytes, lambda: requests.read(path, content_type, self._bytes))
        directory.require_allowed(asked["model"], key)
        self._model, account.keeps_response = asked["model"], asked["is_stored"]
        choices = directory.in_order(settings["models"][self._model])
        if asked["continues"]:
            holder = await self._service_with(asked["continues"], key)
            choices = [route for route in choices if route["service"] == holder] or choices
        return await self._pass_back(await self._send(choices, asked), asked)

    @property
    def _bytes(self) -> bytes:
        return cast("bytes", self._body)

    async def _service_with(self, response: str, key: Key) -> str:
        service = await self._worker.accounts.read(lambda ledger: ledger.service_with(response, self._account.key))
        models = self._worker.settings["models"]
        if not service or all(one["service"] != service for name in key["models"] for s in models[name] for one in s):
            raise Refusal("This key has stored no such response through this host of the gateway.", status=404)
        return service

    async def _receive(self) -> None:
        limit = self._worker.settings["body_limit"]
        if (self._request.content_length or 0) > limit * 2**20:
            raise too_large(limit, "gateway")
        if self._awaits_leave and self._request.transport:
            self._awaits_leave = False
            self._request.transport.write(CONTINUE)
        while not self._request.content.at_eof():
            timer = asyncio.get_running_loop().call_later(SILENCE_SECONDS, self.interrupt, Refusal(*TOO_SILENT))
            try:
                piece = await self._request.content.readany()
            except (aiohttp.ClientPayloadError, web.RequestPayloadError, OSError):
                raise Refusal("The body was cut off.") from None
            finally:
                timer.cancel()
            if len(self._body) + len(piece) > limit * 2**20:
                raise too_large(limit, "gateway")
            self._worker.room.take(self, len(piece))
            self._body += piece

    async def _send(self, choices: Sequence[Route], asked: requests.Asked | None) -> aiohttp.ClientResponse:
        """To the first service that has a replica ready. Only a request that no engine has seen goes to another."""
        request, account, deadline = self._request, self._account, time.monotonic() + HOLD_SECONDS
        target, headers = request.rel_url.raw_path_qs, headers_for_door(request.headers)
        self._is_sent = True

        def body() -> list[memoryview]:
            if asked and not self._body:
                raise Refusal("Too many large requests are waiting at once. Try again.", status=503)
            return requests.edited(self._bytes, asked, self._engines_model) if asked else []

        while True:
            for route in choices:
                account.service, account.model, self._engines_model = route["service"], route["billed"], route["model"]
                account.meter = Meter() if asked and self._path not in routes.TOKENIZER_PATHS else None
                if reply := await self._worker.doors.send(route["service"], request.method, target, headers, body):
                    return reply
                account.meter = None
            if time.monotonic() > deadline:
                raise Refusal(f"No replica of {self._model or account.service} is ready.", status=503)
            await asyncio.sleep(ASK_AGAIN_SECONDS)

    async def _pass_back(self, reply: aiohttp.ClientResponse, asked: requests.Asked | None) -> web.StreamResponse:
        account, is_stream = self._account, reply.content_type == "text/event-stream"
        if reply.status != 200:
            account.meter = None
        elif is_stream and account.meter and asked:
            account.meter = StreamMeter(asked)
        elif account.meter and asked:
            account.meter = Meter(is_audio=asked["is_form"], metadata=reply.headers.get("metadata"))
        if not (account.meter and self._path == routes.RESPONSES):
            self._drop_body()
        dropped = {*HOP_BY_HOP, "content-length"} if is_stream else HOP_BY_HOP
        headers = [(name, value) for name, value in reply.headers.items() if name.lower() not in dropped]
        response = web.StreamResponse(status=reply.status, headers=headers)
        try:
            await response.prepare(self._request)
            await self._copy(reply.content, response)
            self._status = reply.status
        except ConnectionError:
            pass
        except aiohttp.ClientError:
            # The client must see that the answer broke off.
            self._status = 502
            await self._worker.accounts.settle(account)
            if self._request.transport:
                self._request.transport.close()
        finally:
            # This ends the engine's request, if it has not ended.
            reply.close()
        return response

    async def _copy(self, answer: aiohttp.StreamReader, response: web.StreamResponse) -> None:
        meter, is_settled, has_ended = self._account.meter, False, False
        while not has_ended:
            piece = await answer.readany()
            has_ended, self._first_byte = answer.at_eof(), self._first_byte or time.monotonic()
            if meter:
                piece = (meter.read(piece) if piece else b"") + (meter.read(b"") if has_ended else b"")
            if not is_settled and (has_ended or (meter and meter.is_over)):
                # Many clients hang up as soon as they have the last event.
                is_settled, self._status = True, response.status
                await self._worker.accounts.settle(self._account)
            if piece:
                await response.write(piece)

    async def _recount(self) -> None:
        """Have the engine count the prompt of a request whose client hung up before the engine had told it."""
        account, path = self._account, _TOKENIZER_FOR.get(self._path)
        is_uncounted = self._status == _HUNG_UP and account.meter and account.meter.lacks_prompt
        if not (is_uncounted and path and self._body):
            return

        def prompt() -> str:
            return requests.prompt_of(self._path, self._bytes, self._engines_model)

        async def count() -> int:
            body = [memoryview((await self._worker.judge.run(path, self._bytes, prompt)).encode())]
            reply = await self._worker.doors.send(
                account.service, "POST", path, [("content-type", "application/json")], body.copy
            )
            said = await reply.json() if reply else {}
            return int(said.get("count") or said.get("input_tokens") or 0)

        with contextlib.suppress(Refusal, aiohttp.ClientError, asyncio.TimeoutError, ValueError, RecursionError):
            account.recounted_tokens = await asyncio.wait_for(count(), _RECOUNT_SECONDS)
            await self._worker.accounts.settle(account)

    async def _refuse(self, refusal: Refusal) -> web.StreamResponse:
        self._status, self._account.meter = refusal.status, None
        self._drop_body()
        await self._worker.accounts.settle(self._account)
        if refusal.status in (401, 429):
            await asyncio.sleep(_REFUSAL_SECONDS)
        # Most clients read no answer until they have sent all, and would see only a broken pipe.
        if not (self._awaits_leave or refusal.status == 408):
            with contextlib.suppress(asyncio.TimeoutError, web.RequestPayloadError, OSError):
                await asyncio.wait_for(self._request.release(), DISCARD_SECONDS)
        headers = {"content-type": "application/json", **refusal.headers()}
        return web.Response(status=refusal.status, body=refusal.body(), headers=headers)

    def _drop_body(self) -> None:
        self._body = bytearray()
        self._worker.room.release(self)

    def _log(self) -> None:
        """It has no text of the client's own, which could be a prompt or a key."""
        account, tally = self._account, self._account.tally()
        line = {
            "time": datetime.fromtimestamp(self._began, timezone.utc).isoformat(timespec="milliseconds"),
            "client": self._request.headers.get(CLIENT_HEADER),
            "key": account.key or None,
            "path": self._route or None,
            "model": self._model or None,
            "service": account.service or None,
            "status": self._status,
            "first_byte_ms": self._first_byte and round((self._first_byte - self._clock) * 1000),
            "total_ms": round((time.monotonic() - self._clock) * 1000),
            "prompt_tokens": tally.prompt_tokens,
            "completion_tokens": tally.completion_tokens,
        }
        self._worker.accounts.log(account.key, self._status, line)
