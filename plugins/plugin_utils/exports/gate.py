"""Middleware for vLLM that passes only the inference API, and only with the key. vLLM's own key leaves routes open."""

import hmac
import os
from collections.abc import Awaitable, Callable
from typing import Any

Handler = Callable[..., Awaitable[Any]]


class Gate:
    def __init__(self, app: Handler) -> None:
        self._app, self._routes = app, os.environ["GATE_ROUTES"].split()
        self._key = os.environ.get("API_KEY", "").strip().encode()

    async def __call__(self, scope: dict[str, Any], receive: Handler, send: Handler) -> None:
        status = 0 if scope["type"] == "lifespan" else self._refusal(scope)
        if not status:
            await self._app(scope, receive, send)
        elif scope["type"] == "http":
            await send({"type": "http.response.start", "status": status, "headers": [(b"content-length", b"0")]})
            await send({"type": "http.response.body"})
        else:
            await send({"type": "websocket.close"})

    def _refusal(self, scope: dict[str, Any]) -> int:
        route, headers = f"{scope.get('method')}{scope['path']}", dict(scope["headers"])
        if route == "GET/health":
            return 0
        offered = (headers.get(b"authorization", b"")[len(b"Bearer ") :], headers.get(b"x-api-key", b""))
        if self._key and not any(hmac.compare_digest(own, self._key) for own in offered):
            return 401
        return 0 if route in self._routes else 404
