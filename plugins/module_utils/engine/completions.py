"""Completions and chats from one rank of an engine, greedy by default and within a deadline."""

from __future__ import annotations

import dataclasses
import json
import math
import re
import secrets
import threading
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from .client import Endpoint, Unproven
from .message import Message

_NO_TEMPLATE = "default chat template is no longer allowed"


class OutOfTime(Exception):
    pass


class Refused(Unproven):
    def __init__(self, path: str, status: int, text: str) -> None:
        super().__init__(f"{path} answered {status}: {text.strip()[:300]}")
        self.status = status
        self.is_overload = status in (429, 503)
        self.lacks_chat = status == 404 or _NO_TEMPLATE in text


@dataclass
class Completion:
    """`likeliest` is empty from an engine that gives no log-probabilities, and the ids from one before 0.10.2."""

    text: str = ""
    tokens: list[str] = field(default_factory=list)
    likeliest: list[dict[str, float]] = field(default_factory=list)
    prompt_tokens: int = 0
    prompt_ids: list[int] = field(default_factory=list)
    ids: list[int] = field(default_factory=list)
    is_cut_off: bool = False

    def add(self, chunk: Mapping[str, Any]) -> None:
        self.prompt_tokens = (chunk.get("usage") or {}).get("prompt_tokens", self.prompt_tokens)
        for choice in chunk["choices"]:
            logprobs = choice.get("logprobs") or {}
            self.text += choice["text"]
            self.tokens += logprobs.get("tokens") or re.findall(r"\s*\S+", choice["text"])
            self.likeliest += [likeliest or {} for likeliest in logprobs.get("top_logprobs") or ()]
            self.prompt_ids = choice.get("prompt_token_ids") or self.prompt_ids
            self.ids += choice.get("token_ids") or ()
            self.is_cut_off |= choice.get("finish_reason") == "length"

    def continued(self, prompt: str, count: int) -> str | list[int] | None:
        """The prompt and the answer's first tokens, as a prompt. None if those cannot be told exactly."""
        if self.prompt_ids and len(self.ids) == len(self.likeliest):
            return self.prompt_ids + self.ids[:count]
        start = "".join(self.tokens[:count])
        return prompt + start if self.text.startswith(start) else None


@dataclass(frozen=True)
class Engine:
    """Requests share the engine's prefix cache only if they have the same `salt`. Setting `over` ends them all."""

    endpoint: Endpoint
    model: str
    logprobs: int = 0
    rank: int | None = None
    deadline: float = math.inf
    salt: str = field(default_factory=lambda: secrets.token_hex(8))
    over: threading.Event = field(default_factory=threading.Event)
    # vLLM's V0 engine refuses a salt.
    refuses_salt: threading.Event = field(default_factory=threading.Event)

    def until(self, deadline: float) -> Engine:
        return dataclasses.replace(self, deadline=deadline)

    def uncached(self) -> Engine:
        return dataclasses.replace(self, salt=secrets.token_hex(8))

    def complete(self, prompt: str | Sequence[int], max_tokens: int, **sampling: float) -> Completion:
        return self.complete_with({**self._exact(prompt, max_tokens), **sampling})

    def complete_with(self, fields: Mapping[str, object]) -> Completion:
        completion = Completion()
        for __ in self._fill(completion.add, "/v1/completions", fields):
            pass
        return completion

    def stream(self, prompt: str, max_tokens: int, goes_on: Callable[[Completion], bool]) -> Completion:
        """As much as has come when `goes_on` says no, or the time is up."""
        completion, fields = Completion(), {**self._exact(prompt, max_tokens), "stream": True}
        try:
            for __ in self._fill(completion.add, "/v1/completions", fields):
                if not goes_on(completion):
                    break
        except OutOfTime:
            pass
        return completion

    def chat(self, messages: Sequence[Mapping[str, object]], max_tokens: int, **fields: object) -> Message:
        message, body = Message(), {"messages": messages, "max_tokens": max_tokens, **fields}
        for __ in self._fill(message.add, "/v1/chat/completions", body):
            pass
        return message

    def _exact(self, prompt: str | Sequence[int], max_tokens: int) -> dict[str, object]:
        fields: dict[str, object] = {"prompt": prompt, "max_tokens": max_tokens, "ignore_eos": True}
        return {**fields, "logprobs": self.logprobs, "return_token_ids": True} if self.logprobs else fields

    def _fill(self, add: Callable[[Any], None], path: str, fields: Mapping[str, object]) -> Iterator[None]:
        """Give `add` the reply, or each of a stream's events in turn."""
        salt = {} if self.refuses_salt.is_set() else {"cache_salt": self.salt}
        body = {"model": self.model, "temperature": 0, **salt, **fields}
        endpoint = dataclasses.replace(self.endpoint, timeout=min(self.endpoint.timeout, self._seconds_left()))
        try:
            with endpoint.reply(path, body, self.rank) as reply:
                if reply.status != 200:
                    raise Refused(path, reply.status, reply.read().decode(errors="replace"))
                for text in _events(path, reply) if fields.get("stream") else [reply.read()]:
                    try:
                        add(json.loads(text))
                    except (ValueError, LookupError, TypeError, AttributeError) as error:
                        raise Refused(path, reply.status, text.decode(errors="replace")) from error
                    self._seconds_left()
                    yield
        except Refused as refusal:
            if not (salt and refusal.status == 400 and "'cache_salt' is not supported" in str(refusal)):
                raise
            self.refuses_salt.set()
            yield from self._fill(add, path, fields)
        except Unproven:
            self._seconds_left()
            raise

    @property
    def has_time(self) -> bool:
        # A socket's timeout can end a moment early.
        return self.deadline - time.monotonic() > 0.05 and not self.over.is_set()

    def _seconds_left(self) -> float:
        if not self.has_time:
            raise OutOfTime
        return max(self.deadline - time.monotonic(), 0.01)


def _events(path: str, lines: Iterator[bytes]) -> Iterator[bytes]:
    for line in lines:
        if line.strip() == b"data: [DONE]":
            return
        if line.startswith(b"data:"):
            yield line[len(b"data:") :]
    raise Unproven(f"{path} broke off in the middle of a stream")
