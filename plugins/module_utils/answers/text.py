"""Known prompts for a model that generates text."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial

from ..contracts.release import Check
from ..engine.client import Answer, Endpoint, Unproven, WrongAnswer, contains
from ..engine.message import Message

_PLAIN_TOKENS, _FIRST_TOKENS = 24, 8
# A reasoning model thinks first.
_CHAT_TOKENS = 2048


def ask(endpoint: Endpoint, model: str, check: Check, rank: int | None) -> Answer:
    """A plain completion suits base models and spares reasoning models their thinking; chat is the second chance."""
    wrong: list[str] = []
    for asked, complete in ((check["prompt"], partial(_complete, expected=check["expect"])), (check["chat"], _chat)):
        if asked is None:
            continue
        try:
            answer = complete(endpoint, model, asked, rank)
        except Unproven:
            if wrong:  # A base model has no chat template.
                break
            raise
        if contains(answer, check["expect"]):
            return {"rank": rank or 0, "asked": asked, "answer": answer}
        wrong.append(f"{asked!r} got {answer[-120:]!r}")
    raise WrongAnswer(f"wrong answer: expected {' then '.join(map(repr, check['expect']))}, but {', and '.join(wrong)}")


def ask_for_a_token(engine: Endpoint, model: str, rank: int | None) -> None:
    """Greedy, since one request that samples takes its whole batch through the engine's sampler."""
    engine.json("/v1/completions", {"model": model, "temperature": 0, "prompt": "Monday,", "max_tokens": 1}, rank)


def log_probabilities(endpoint: Endpoint, model: str) -> object:
    """Of a short answer's tokens. None from an engine that gives none."""
    body = {"model": model, "temperature": 0, "prompt": "Monday,", "max_tokens": 4, "logprobs": 0}
    try:
        return endpoint.json("/v1/completions", body)["choices"][0]["logprobs"]["token_logprobs"]
    except (Unproven, LookupError, TypeError):
        return None


def _complete(endpoint: Endpoint, model: str, prompt: str, rank: int | None, expected: Sequence[str]) -> str:
    """A right answer usually comes in the first few tokens, and during an update clients wait for every one."""
    body = {"model": model, "temperature": 0, "prompt": prompt, "max_tokens": _FIRST_TOKENS}
    choice = endpoint.json("/v1/completions", body, rank)["choices"][0]
    start = str(choice["text"])
    # The added letter keeps a word that was cut short from counting.
    if choice.get("finish_reason") != "length" or contains(f"{start}x", expected):
        return start
    body |= {"prompt": prompt + start, "max_tokens": _PLAIN_TOKENS - _FIRST_TOKENS}
    return start + str(endpoint.json("/v1/completions", body, rank)["choices"][0]["text"])


def _chat(endpoint: Endpoint, model: str, question: str, rank: int | None) -> str:
    body = {"model": model, "temperature": 0, "messages": [{"role": "user", "content": question}]}
    # Ray Serve does not say how long the context is, and the engine refuses a limit beyond it.
    if context := endpoint.context():
        body["max_tokens"] = min(_CHAT_TOKENS, context // 2)
    message = Message()
    message.add(endpoint.json("/v1/chat/completions", body, rank))
    return message.answer
