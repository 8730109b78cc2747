"""A reply to a chat, put together from its chunks."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any


@dataclass
class Message:
    """`calls` has the name and the arguments of each tool call, by its index."""

    content: str = ""
    reasoning: str = ""
    calls: dict[int, tuple[str, str]] = field(default_factory=dict)
    finish: str | None = None
    prompt_tokens: int = 0

    def add(self, chunk: Mapping[str, Any]) -> None:
        self.prompt_tokens = (chunk.get("usage") or {}).get("prompt_tokens", self.prompt_tokens)
        for choice in chunk["choices"]:
            said = choice.get("message") or choice.get("delta") or {}
            self.content += said.get("content") or ""
            self.reasoning += said.get("reasoning") or said.get("reasoning_content") or ""
            self.finish = choice.get("finish_reason") or self.finish
            for place, call in enumerate(said.get("tool_calls") or ()):
                index, function = call.get("index", place), call.get("function") or {}
                name, arguments = self.calls.get(index, ("", ""))
                self.calls[index] = function.get("name") or name, arguments + (function.get("arguments") or "")

    @property
    def is_cut_off(self) -> bool:
        return self.finish == "length"

    @property
    def answer(self) -> str:
        """A model that ran out of tokens while thinking has only its thoughts to show."""
        return (self.content or self.reasoning).rpartition("</think>")[2]
