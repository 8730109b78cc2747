"""Chat, whole and streamed, and what comes with it: the template, the reasoning parser, tools and JSON schemas."""

from __future__ import annotations

import re
from collections.abc import Callable, Collection
from dataclasses import dataclass, field
from functools import partial

from ..contracts.proof import CHAT, IMAGES, REASONING, SCHEMA, TOOLS, Ability, Subject
from ..contracts.release import Check
from ..engine.client import contains
from ..engine.completions import Engine, OutOfTime, Refused
from ..engine.message import Message
from .findings import NO_TIME, Failed, LeftOut
from .images import check_images
from .schema import check_schema
from .tools import check_tools

CHAT_CHECKS = (CHAT, REASONING, TOOLS, SCHEMA, IMAGES)
_THINKING_TOKENS, _PLAIN_TOKENS, _BRIEF_TOKENS = 1024, 64, 8
# For a service whose `verify` has no chat. Any reply will do.
_GREETING: Check = {"prompt": None, "chat": "Say hello.", "expect": []}
_FURTHER_WORDS = "The train to the coast leaves at noon."
_THINKING_MARK = re.compile(r"</?(seed:)?think(ing)?>|\[/?THINK\]")


@dataclass
class Conversation:
    """What these checks have found, by check. `max_tokens` allows for thinking, if the model thinks first."""

    abilities: list[Ability] = field(default_factory=list)
    proved: dict[str, str] = field(default_factory=dict)
    left_out: dict[str, str] = field(default_factory=dict)
    faults: dict[str, str] = field(default_factory=dict)
    replies: list[Message] = field(default_factory=list)
    max_tokens: int = _PLAIN_TOKENS


@dataclass(frozen=True)
class Talker:
    """`had` are the abilities of the last good release on these weights."""

    subject: Subject
    context: int
    seed: int
    had: Collection[Ability]

    def converse(self, engine: Engine, skip: Collection[str]) -> Conversation:
        found, offers = Conversation(), self.subject["offers"]

        def attempt(name: Ability, check: Callable[[], str]) -> None:
            if name in skip:
                return
            try:
                found.proved[name] = check()
                found.abilities.append(name)
            except LeftOut as reason:
                # Thinking and images can be turned off on purpose.
                if name in self.had and name not in (REASONING, IMAGES):
                    found.faults[name] = f"{reason}, although the last good release passed this check"
                else:
                    found.left_out[name] = str(reason)
            except OutOfTime:
                found.left_out[name] = f"{NO_TIME} it"
            except (Failed, Refused) as failure:
                found.faults[name] = str(failure)

        attempt("chat", lambda: self._chat(engine, found))
        thinks = any(reply.reasoning or _THINKING_MARK.search(reply.content) for reply in found.replies)
        found.max_tokens = min(_THINKING_TOKENS if thinks or offers["reasoning"] else _PLAIN_TOKENS, self._most_tokens)
        if found.replies and offers["reasoning"]:
            attempt("reasoning", lambda: _reasoning(found.replies))
        if found.replies and offers["tools"]:
            attempt("tools", lambda: check_tools(engine, self.seed, found.max_tokens))
        attempt("schema", lambda: check_schema(engine, self.seed, found.max_tokens, by_chat=bool(found.replies)))
        if found.replies and self.subject["takes_images"]:
            attempt("images", lambda: check_images(engine, found.max_tokens))
        return found

    def repeats(self, engine: Engine, before: Conversation) -> list[Callable[[], object]]:
        """The checks that have passed, to be made again side by side. Each raises Failed, or LeftOut for no verdict."""

        def chat() -> None:
            replies: list[Message] = []
            if complaint := self._ask_until_right(engine, replies, stream=True):
                raise Failed(CHAT, complaint)
            if REASONING in before.proved:
                _reasoning(replies)

        jobs: dict[str, Callable[[], object]] = {
            CHAT: chat,
            TOOLS: partial(check_tools, engine, self.seed, before.max_tokens),
            SCHEMA: partial(check_schema, engine, self.seed, before.max_tokens, by_chat=bool(before.replies)),
        }
        return [job for check, job in jobs.items() if check in before.proved]

    @property
    def _most_tokens(self) -> int:
        return min(_THINKING_TOKENS, self.context // 4)

    @property
    def _checks(self) -> list[Check]:
        return [check for check in self.subject["checks"] if check["chat"]] or [_GREETING]

    def _chat(self, engine: Engine, found: Conversation) -> str:
        try:
            complaint = self._ask_until_right(engine, found.replies, stream=False)
        except Refused as refusal:
            if refusal.lacks_chat:
                raise LeftOut("the model has no chat template") from refusal
            raise
        first, plain = self._checks[0], found.replies[0].prompt_tokens
        if complaint or not first["expect"]:
            _require_message(engine, str(first["chat"]), plain)
        complaint = complaint or self._ask_until_right(engine, found.replies, stream=True)
        if complaint and self.subject["has_own_template"]:
            raise Failed(CHAT, complaint)
        if complaint:
            raise LeftOut("the model gives no right answer in a chat, and has no template of its own")
        self._second_turn(engine, found, first, plain)
        return "whole and streamed"

    def _ask_until_right(self, engine: Engine, replies: list[Message], *, stream: bool) -> str | None:
        """None once a question is answered correctly. Otherwise, what was wrong with the first."""
        complaints = []
        for check in self._checks:
            messages = [{"role": "user", "content": check["chat"]}]
            # A model that does not think first has usually given the answer within a few tokens.
            reply = None if self.subject["offers"]["reasoning"] else engine.chat(messages, _BRIEF_TOKENS, stream=stream)
            if not reply or (reply.is_cut_off and not contains(reply.content, check["expect"])):
                reply = engine.chat(messages, self._most_tokens, stream=stream)
            replies.append(reply)
            if not (complaint := _complaint(check, reply)):
                return None
            complaints.append(f"{'streamed, ' if stream else ''}{check['chat']!r} {complaint}")
        return complaints[0]

    def _second_turn(self, engine: Engine, found: Conversation, check: Check, plain: int) -> None:
        """The question again, after a short answer to it. A model gives as short a one, and so soon ends its turn."""
        asked = {"role": "user", "content": check["chat"]}
        answered = {"role": "assistant", "content": f"{', '.join(check['expect']) or 'Hello'}."}
        reply = engine.chat([asked, answered, asked], self._most_tokens if check["expect"] else 1)
        if reply.prompt_tokens <= plain + len(str(check["chat"]).split()):
            _require_message(engine, str(check["chat"]), plain)
            raise Failed(CHAT, "the chat template leaves the earlier turns out of the prompt")
        if not check["expect"]:
            return
        found.replies.append(reply)
        # A base model never ends its turn, whether it came with a template or was given one.
        is_replaced = self.subject["has_own_template"] and self.subject["offers"]["given_template"]
        is_thinking = not reply.content or _THINKING_MARK.search(reply.content)
        if not reply.is_cut_off:
            found.abilities.append("end_of_turn")
        elif (is_replaced or "end_of_turn" in self.had) and not is_thinking and not self._ends_a_first_turn(engine):
            raise Failed(CHAT, f"{check['chat']!r} got a reply that does not end: {reply.answer[:120]!r}")

    def _ends_a_first_turn(self, engine: Engine) -> bool:
        chats = ([{"role": "user", "content": check["chat"]}] for check in self._checks)
        return not all(engine.chat(messages, self._most_tokens).is_cut_off for messages in chats)


def _require_message(engine: Engine, question: str, plain: int) -> None:
    """However well the model answers, words that are added to a message must make its prompt longer."""
    if engine.chat([{"role": "user", "content": f"{question} {_FURTHER_WORDS}"}], 1).prompt_tokens <= plain:
        raise Failed(CHAT, "the chat template leaves the user's message out of the prompt")


def _complaint(check: Check, reply: Message) -> str | None:
    if reply.finish is None:
        return "got a reply with no finish_reason"
    if reply.reasoning and not (reply.content.strip() or reply.is_cut_off):
        return "got no content: the reasoning parser took the whole answer for reasoning"
    if not contains(reply.answer, check["expect"]):
        return f"got {reply.answer[:120]!r}"
    return None


def _reasoning(replies: Collection[Message]) -> str:
    for reply in replies:
        if mark := _THINKING_MARK.search(reply.content):
            raise Failed(REASONING, f"the reasoning parser left {mark[0]} and the model's thoughts in the content")
    if not any(reply.reasoning for reply in replies):
        raise LeftOut("the model answers without reasoning")
    return "kept apart from the answer"
