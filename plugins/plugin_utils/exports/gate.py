"""Middleware for vLLM that does the front door's job: the inference API alone, the key, and the relay's rules.

vLLM's own key leaves routes open.
"""

import hmac
import json
import os
from collections.abc import Awaitable, Callable
from typing import Any

from ...module_utils.relay.admission import admit
from ...module_utils.relay.refusals import NOT_INFERENCE, Refusal, too_large

Handler = Callable[..., Awaitable[Any]]


class Gate:
    def __init__(self, app: Handler) -> None:
        self._app, self._routes = app, os.environ["GATE_ROUTES"].split()
        self._limits, self._body_limit = json.loads(os.environ["GATE_LIMITS"]), int(os.environ["GATE_BODY_LIMIT"])
        self._key = os.environ.get("API_KEY", "").strip().encode()

    async def __call__(self, scope: dict[str, Any], receive: Handler, send: Handler) -> None:
        try:
            if scope["type"] != "lifespan":
                self._check_route(scope)
            if scope.get("method") == "POST":
                receive = await self._admitted(scope, receive)
        except Refusal as refusal:
            await _refuse(scope, send, refusal)
        else:
            await self._app(scope, receive, send)

    def _check_route(self, scope: dict[str, Any]) -> None:
        route, headers = f"{scope.get('method')}{scope['path']}", dict(scope["headers"])
        if route == "GET/health":
            return
        offered = (headers.get(b"authorization", b"")[len(b"Bearer ") :], headers.get(b"x-api-key", b""))
        if self._key and not any(hmac.compare_digest(key, self._key) for key in offered):
            raise Refusal("The API key is missing or wrong.", status=401)
        if route not in self._routes:
            raise Refusal(NOT_INFERENCE, status=404)

    async def _admitted(self, scope: dict[str, Any], receive: Handler) -> Handler:
        """Return a `receive` that gives the body once more."""
        body, has_more = bytearray(), True
        while has_more:
            message = await receive()
            if message["type"] != "http.request":
                raise Refusal("The body was cut off.")
            body += message.get("body", b"")
            has_more = message.get("more_body", False)
            if len(body) > self._body_limit * 2**20:
                raise too_large(self._body_limit)
        headers = [(name.decode("latin-1"), value.decode("latin-1")) for name, value in scope["headers"]]
        whole = bytes(body)
        admit(scope["path"], headers, whole, self._limits)
        unread = [{"type": "http.request", "body": whole}]

        async def again() -> Any:
            return unread.pop() if unread else await receive()

        return again


async def _refuse(scope: dict[str, Any], send: Handler, refusal: Refusal) -> None:
    if scope["type"] != "http":
        await send({"type": "websocket.close"})
        return
    body = refusal.body()
    headers = [(b"content-type", b"application/json"), (b"content-length", str(len(body)).encode())]
    await send({"type": "http.response.start", "status": refusal.status, "headers": headers})
    await send({"type": "http.response.body", "body": body})
