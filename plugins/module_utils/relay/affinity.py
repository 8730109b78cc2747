"""Which replicas a request should go to, so that it finds its prefix in their cache."""

from __future__ import annotations

import hashlib
import json
from collections.abc import Mapping, Sequence
from typing import Any

from .admission import Headers
from .routes import CHAT, COMPLETIONS, MESSAGES, RESPONSES

# HAProxy tries these in turn, and then the least busy replica.
CHOICE_HEADERS = ("x-rackrail-first-choice", "x-rackrail-second-choice")
HASHED = ("cache_aware", "consistent_hash")
_CHARACTERS, _TOKENS = 256, 64
_CHAT_PATHS = (CHAT, RESPONSES, MESSAGES)
# In vllm-router's order, so that they mean the same with and without prefill and decode.
_SESSION_HEADERS = ("x-session-id", "x-user-id", "x-tenant-id", "x-request-id", "x-correlation-id", "x-trace-id")
_SESSION_FIELDS = ("user", "session_id", "user_id")


def key_of(balance: str, path: str, headers: Headers, fields: Mapping[str, Any]) -> str | None:
    """Requests with the same key belong on the same replica. One with no prompt has no key."""
    if balance not in HASHED:
        return None
    session = _session(dict(headers), fields) if balance == "consistent_hash" else None
    start = session or _text(fields.get("prompt_cache_key"), 4 * _CHARACTERS) or _prompt_start(path, fields)
    return hashlib.sha256(json.dumps(start).encode()).hexdigest() if start else None


def choices(key: str, engines: Sequence[str]) -> list[str]:
    """Rendezvous hashing: every door agrees, and a replica that comes or goes moves only its own keys."""
    ranked = sorted(engines, key=lambda engine: hashlib.sha256(f"{key} {engine}".encode()).digest())
    return ranked[: len(CHOICE_HEADERS)]


def _session(headers: Mapping[str, str], fields: Mapping[str, Any]) -> str | None:
    parameters = fields.get("session_params")
    names = [
        *map(headers.get, _SESSION_HEADERS),
        parameters.get("session_id") if isinstance(parameters, dict) else None,
        *map(fields.get, _SESSION_FIELDS),
    ]
    return next((str(name) for name in names if name and isinstance(name, (str, int))), None)


def _prompt_start(path: str, fields: Mapping[str, Any]) -> object:
    if path == COMPLETIONS:
        prompt = fields.get("prompt")
        if isinstance(prompt, list) and prompt and not isinstance(prompt[0], int):
            prompt = prompt[0]
        if isinstance(prompt, list):
            return [token for token in prompt[:_TOKENS] if isinstance(token, int)]
        return _text(prompt)
    if path not in _CHAT_PATHS:
        return None
    # Every turn of a conversation begins with these two. The system text alone would put all on one replica.
    turns = fields.get("messages") or fields.get("input")
    system = fields.get("system") or fields.get("instructions") or _first(turns, "system", "developer")
    start = [_text(system), _text(turns if isinstance(turns, str) else _first(turns, "user"))]
    return start if any(start) else None


def _first(turns: Any, *roles: str) -> Any:
    messages = (turn for turn in turns if isinstance(turn, dict)) if isinstance(turns, list) else ()
    return next((message.get("content") for message in messages if message.get("role") in roles), None)


def _text(content: Any, length: int = _CHARACTERS) -> str:
    """The same for a string as for its parts, since clients switch between the two from turn to turn."""
    parts = content[:length] if isinstance(content, list) else [content]
    texts = (part.get("text") if isinstance(part, dict) else part for part in parts)
    return "".join(text[:length] for text in texts if isinstance(text, str))[:length]
