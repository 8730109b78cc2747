"""Chat, whole and streamed, and what comes with it: the template, the reasoning parser, tools and JSON schemas."""

from __future__ import annotations

import re
from collections.abc import Callable, Collection
from dataclasses import dataclass, field

from ..contracts.proof import CHAT, REASONING, SCHEMA, TOOLS, Ability, Subject
from ..contracts.release import Check
from ..engine.client import contains
from ..engine.completions import Engine, Message, OutOfTime, Refused
from .findings import NO_TIME, Failed, LeftOut
from .schema import check_schema
from .tools import check_tools

_THINKING_TOKENS, _PLAIN_TOKENS, _BRIEF_TOKENS = 1024, 64, 12
# For a service whose `verify` has no chat. Any reply will do.
_GREETING: Check = {"prompt": None, "chat": "Say hello.", "expect": []}
_FURTHER_WORDS = "The train to the coast leaves at noon."
_THINKING_MARK = re.compile(r"</?(seed:)?think(ing)?>|\[/?THINK\]")


@dataclass
class Conversation:
    """What the checks of this file have found, by check."""

    abilities: list[Ability] = field(default_factory=list)
    proved: dict[str, str] = field(default_factory=dict)
    left_out: dict[str, str] = field(default_factory=dict)
    faults: dict[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Talker:
    """`had` are the abilities of the last good release on these weights."""

    subject: Subject
    context: int
    seed: int
    had: Collection[Ability]

    def converse(self, engine: Engine, checks: Collection[str], *, is_repeat: bool = False) -> Conversation:
        """A repeat leaves out what cannot depend on the load: the template, and so whether a turn ends."""
        found, offers = Conversation(), self.subject["offers"]

        def attempt(name: Ability, check: Callable[[], str]) -> None:
            if name not in checks:
                return
            try:
                found.proved[name] = check()
                found.abilities.append(name)
            except LeftOut as reason:
                if name in self.had:
                    found.faults[name] = f"{reason}, which was not so before"
                else:
                    found.left_out[name] = str(reason)
            except OutOfTime:
                found.left_out[name] = f"{NO_TIME} it"
            except Failed as failure:
                found.faults[name] = failure.what
            except Refused as refusal:
                if not refusal.is_overload:
                    found.faults[name] = str(refusal)

        replies: list[Message] = []
        attempt("chat", lambda: self._chat(engine, found, replies, is_repeat=is_repeat))
        thinks = any(reply.reasoning or _THINKING_MARK.search(reply.content) for reply in replies)
        most = self._most_tokens if thinks or offers["reasoning"] else min(_PLAIN_TOKENS, self._most_tokens)
        if replies and offers["reasoning"]:
            attempt("reasoning", lambda: _reasoning(replies))
        if replies and offers["tools"]:
            attempt("tools", lambda: check_tools(engine, self.seed, most))
        attempt("schema", lambda: check_schema(engine, self.seed, most, by_chat=bool(replies)))
        return found

    @property
    def _most_tokens(self) -> int:
        return min(_THINKING_TOKENS, self.context // 4)

    def _chat(self, engine: Engine, found: Conversation, replies: list[Message], *, is_repeat: bool) -> str:
        checks = [check for check in self.subject["checks"] if check["chat"]] or [_GREETING]
        if not is_repeat:
            _require_template(engine, str(checks[0]["chat"]))
        # A base model never ends its turn, whether it came with a template or was given one.
        is_replaced = self.subject["has_own_template"] and self.subject["offers"]["given_template"]
        must_end = bool(checks[0]["expect"]) and (is_replaced or "end_of_turn" in self.had)
        for stream in (False, True):
            complaints, to_its_end = [], not (stream or is_repeat)
            for check in checks:
                replies.append(reply := self._reply(engine, check, stream=stream, to_its_end=to_its_end))
                if not (complaint := _complaint(check, reply, must_end=must_end and to_its_end)):
                    break
                complaints.append(f"{'streamed, ' if stream else ''}{check['chat']!r} {complaint}")
            else:
                if self.subject["has_own_template"]:
                    raise Failed(CHAT, complaints[0])
                raise LeftOut("the model gives no right answer in a chat, and has no template of its own")
            if to_its_end and check["expect"] and not reply.is_cut_off:
                found.abilities.append("end_of_turn")
        return "whole and streamed"

    def _reply(self, engine: Engine, check: Check, *, stream: bool, to_its_end: bool) -> Message:
        """A model that does not think first has usually given the answer within a few tokens."""
        messages = [{"role": "user", "content": check["chat"]}]
        if not (to_its_end or self.subject["offers"]["reasoning"]):
            brief = engine.chat(messages, _BRIEF_TOKENS, stream=stream)
            if contains(brief.content, check["expect"]) or not brief.is_cut_off:
                return brief
        return engine.chat(messages, self._most_tokens, stream=stream)


def _require_template(engine: Engine, question: str) -> None:
    """However well the model answers, words that are added to a chat must make its prompt longer."""

    def length(*turns: str) -> int:
        roles = ("user", "assistant", "user")
        return engine.chat([{"role": role, "content": text} for role, text in zip(roles, turns)], 1).prompt_tokens

    try:
        plain = length(question)
    except Refused as refusal:
        if refusal.lacks_chat:
            raise LeftOut("the model has no chat template") from refusal
        raise
    if length(f"{question} {_FURTHER_WORDS}") <= plain:
        raise Failed(CHAT, "the chat template leaves the user's message out of the prompt")
    if length(question, _FURTHER_WORDS, question) < plain + len(_FURTHER_WORDS.split()):
        raise Failed(CHAT, "the chat template leaves the earlier turns out of the prompt")


def _complaint(check: Check, reply: Message, *, must_end: bool) -> str | None:
    if reply.finish is None:
        return "got a reply with no finish_reason"
    if reply.reasoning and not (reply.content.strip() or reply.is_cut_off):
        return "got no content: the reasoning parser took the whole answer for reasoning"
    if not contains(reply.answer, check["expect"]):
        return f"got {reply.answer[:120]!r}"
    is_thinking = not reply.content or _THINKING_MARK.search(reply.content)
    if must_end and reply.is_cut_off and not is_thinking:
        return f"got a reply that does not end: {reply.answer[:120]!r}"
    return None


def _reasoning(replies: Collection[Message]) -> str:
    for reply in replies:
        if mark := _THINKING_MARK.search(reply.content):
            raise Failed(REASONING, f"the reasoning parser left {mark[0]} and the model's thoughts in the content")
    if not any(reply.reasoning for reply in replies):
        raise LeftOut("the model answers without reasoning")
    return "kept apart from the answer"


CHAT_CHECKS = (CHAT, REASONING, TOOLS, SCHEMA)
