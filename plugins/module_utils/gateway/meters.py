"""Reading the engine's own counts from an answer, as that passes."""

from __future__ import annotations

import json
import math
import re
from typing import Any, NamedTuple

from ..relay.routes import RESPONSE_ID
from .requests import Asked


class Tally(NamedTuple):
    requests: int = 0
    prompt_tokens: int = 0
    completion_tokens: int = 0
    audio_seconds: int = 0
    unfinished: int = 0


def _object(depth: int) -> bytes:
    return rb"\{[^{}]*(?:%s[^{}]*)*\}" % _object(depth - 1) if depth else rb"\{[^{}]*\}"


# No text that a model makes can look like these, since JSON escapes its quotes.
_USAGE_KEY = b'"usage":'
_USAGE = re.compile(rb"%s\s*(%s)" % (_USAGE_KEY, _object(3)))
_CHOICE = re.compile(rb'"index":\s*([0-9]+)')
_NO_CHOICES = re.compile(rb'"choices":\s*\[\s*\]')
_ID = re.compile(rb'\{\s*"id":\s*"(%s)"' % RESPONSE_ID.encode())
_DURATION = re.compile(rb'"duration":\s*"?([0-9]+(?:\.[0-9]+)?)[",}]')
_LONGEST_USAGE = 2048
_END_OF_EVENT = b"\n\n"
_DONE = b"data: [DONE]"
# Anthropic's API counts cached tokens apart.
_PROMPT = ("prompt_tokens", "input_tokens", "cache_read_input_tokens", "cache_creation_input_tokens")
_LAST_EVENTS = (b"message_delta", b"response.completed", b"response.incomplete", b"response.failed")


def _tally_of(usage: Any) -> Tally:
    def total(*names: str) -> int:
        return sum(value for name in names if isinstance(value := usage.get(name), int))

    made = total("completion_tokens", "output_tokens")
    # Older engines give only the total for a rerank.
    return Tally(1, total(*_PROMPT) or max(total("total_tokens") - made, 0), made, total("seconds"))


def _parsed(text: bytes) -> Any:
    try:
        return json.loads(text)
    except ValueError:
        return {}


class Meter:
    """For an answer that is one JSON document, or that has yet to begin.

    Embeddings as bytes have their count in the header `metadata`.
    """

    def __init__(self, *, is_audio: bool = False, metadata: str | None = None) -> None:
        self.has_begun = self.is_over = False
        self.response_id: str | None = None
        self._final = _tally_of(_parsed(metadata.encode()).get("usage", {})) if metadata else None
        self._is_audio, self._is_json, self._tail = is_audio, not metadata, b""

    def read(self, piece: bytes) -> bytes:
        """Return what the client is to get. An empty piece is the end."""
        if not self._tail and (found := _ID.match(piece)):
            self.response_id = found[1].decode()
        text = self._tail + piece if self._is_json else b""
        # A verbose transcript may have this in place of a count.
        if self._is_audio and not self._final and (duration := _DURATION.search(text)):
            self._final = Tally(1, audio_seconds=math.ceil(float(duration[1])))
        # A tool's arguments may have such a key too, but the engine's comes after them.
        for usage in _USAGE.findall(text)[-1:]:
            self._final = _tally_of(_parsed(usage))
        self._tail = text[-_LONGEST_USAGE:]
        if not piece:
            self.is_over, self._final = True, self._final or Tally(1)
        return piece

    def tally(self) -> Tally:
        return self._final or Tally(1, unfinished=1)

    @property
    def lacks_prompt(self) -> bool:
        """Whether the engine may have read a prompt that it has not counted for us."""
        return self._final is None


class StreamMeter(Meter):
    """It takes out the counts that only the gateway has asked for."""

    def __init__(self, asked: Asked) -> None:
        super().__init__()
        self.has_begun = True
        self._asked, self._unended = asked, bytearray()
        self._latest: dict[bytes, bytes] = {}
        self._prompt_tokens = self._deltas = 0

    def read(self, piece: bytes) -> bytes:
        searched = max(len(self._unended) - 1, 0)
        self._unended += piece
        if not piece:
            self.is_over = True
            return bytes(self._unended)
        if (end := self._unended.rfind(_END_OF_EVENT, searched)) < 0:
            return b""
        events = bytes(self._unended[:end]).split(_END_OF_EVENT)
        del self._unended[: end + len(_END_OF_EVENT)]
        passed = (self._named(event) if event.startswith(b"event:") else self._chunk(event) for event in events)
        return b"".join([event + _END_OF_EVENT for event in passed if event is not None])

    def _chunk(self, event: bytes) -> bytes | None:
        """Of a chat, a completion or a transcript."""
        at = event.rfind(_USAGE_KEY)
        if at < 0 or not (usage := _USAGE.match(event, at)):
            self.is_over |= event == _DONE
            self._deltas += b'"choices"' in event
            return event
        if choice := _CHOICE.search(event, 0, at):
            self._latest[choice[1]] = usage[1]
        elif _NO_CHOICES.search(event) or b'"choices"' not in event:
            self.is_over, self._final = True, _tally_of(_parsed(usage[1]))
            return event if self._asked["wants_total"] or b'"choices"' not in event else None
        else:
            self._latest[b"0"] = usage[1]
        return event if self._asked["wants_running"] else event[: event.rfind(b",", 0, at)] + event[usage.end() :]

    def _named(self, event: bytes) -> bytes:
        """Of a message or a response. Their output is counted only at the end, and each delta has a token or more."""
        line, __, data = event.partition(b"\ndata:")
        name = line[len(b"event:") :].strip()
        if name == b"message_start":
            self._prompt_tokens = _tally_of(_parsed(data).get("message", {}).get("usage") or {}).prompt_tokens
        elif name == b"response.created":
            self.response_id = _parsed(data).get("response", {}).get("id")
        elif name in _LAST_EVENTS:
            said = _parsed(data)
            if usage := said.get("response", said).get("usage"):
                final = _tally_of(usage)
                self._final = final._replace(prompt_tokens=max(final.prompt_tokens, self._prompt_tokens))
            self.is_over = True
        elif name.endswith(b"delta"):
            self._deltas += 1
        return event

    def tally(self) -> Tally:
        if self._final:
            return self._final
        if not self._latest:
            return Tally(1, self._prompt_tokens, self._deltas, unfinished=1)
        choices = {int(index): _tally_of(_parsed(usage)) for index, usage in self._latest.items()}
        prompts = {index // self._asked["answers_each"]: one.prompt_tokens for index, one in choices.items()}
        return Tally(1, sum(prompts.values()), sum(one.completion_tokens for one in choices.values()), unfinished=1)

    @property
    def lacks_prompt(self) -> bool:
        return self._deltas > 0 and not self.tally().prompt_tokens
