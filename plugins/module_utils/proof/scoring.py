"""Putting a user's own questions to a service."""

from __future__ import annotations

import random
import time
from collections.abc import Callable, Mapping, Sequence

from ..base.system import digest
from ..base.threads import side_by_side
from ..contracts.proof import COMPARISON, QUESTIONS, Compared, Question, Score
from ..engine.completions import Engine, Refused
from .findings import Failed
from .grading import interval, is_right, is_worse

_MOST_TOKENS = 8192
_OVERLOAD_TRIES = 30


class Mark(Question):
    reply: str
    right: bool
    cut_off: bool
    refused: bool


def answer_tokens(context: int) -> int:
    return min(_MOST_TOKENS, context // 2)


def ask_questions(
    engine: Engine,
    questions: Sequence[Question],
    *,
    concurrency: int,
    max_tokens: int,
    seed: int,
    seconds: float,
    on_mark: Callable[[Mark], None] = lambda __: None,
) -> list[Mark]:
    """They are shuffled, and each that was begun in time is finished. So those that get asked are a fair sample."""
    chance, deadline, marks = random.Random(seed), time.monotonic() + seconds, list[Mark]()
    waiting, by_chat = iter(sorted(questions, key=lambda __: chance.random())), _has_chat(engine)

    def work(__: int) -> None:
        for question in waiting:
            marks.append(mark := _mark(engine, question, max_tokens, by_chat=by_chat))
            on_mark(mark)
            if time.monotonic() > deadline:
                return

    side_by_side(work, range(min(concurrency, len(questions))))
    return sorted(marks, key=lambda mark: mark["line"])


def _has_chat(engine: Engine) -> bool:
    try:
        engine.chat([{"role": "user", "content": "Hello"}], 1)
    except Refused as refusal:
        return not refusal.lacks_chat
    return True


def _mark(engine: Engine, question: Question, max_tokens: int, *, by_chat: bool) -> Mark:
    for tries_left in reversed(range(_OVERLOAD_TRIES)):
        try:
            reply, is_cut_off = _reply(engine, question["question"], max_tokens, by_chat=by_chat)
            break
        except Refused as refusal:
            # A question can be too long for the context. Any other error is the service's, and says nothing of a score.
            if refusal.status in (400, 413):
                return {**question, "reply": str(refusal), "right": False, "cut_off": False, "refused": True}
            if not (refusal.is_overload and tries_left):
                raise
            time.sleep(1)
    right = is_right(question["answer"], reply)
    return {**question, "reply": reply, "right": right, "cut_off": is_cut_off, "refused": False}


def _reply(engine: Engine, question: str, max_tokens: int, *, by_chat: bool) -> tuple[str, bool]:
    if by_chat:
        message = engine.chat([{"role": "user", "content": question}], max_tokens)
        return message.answer, message.is_cut_off
    fields = {"prompt": f"Question: {question}\nAnswer:", "max_tokens": max_tokens, "stop": ["Question:", "\n\n"]}
    completion = engine.complete_with(fields)
    return completion.text, completion.is_cut_off


def score_of(marks: Sequence[Mark], questions: int, concurrency: int) -> Score:
    right = sum(mark["right"] for mark in marks)
    low, high = interval(right, len(marks))
    return {
        "questions": questions,
        "asked": len(marks),
        "right": right,
        "score": right / len(marks),
        "margin": (high - low) / 2,
        "low": low,
        "high": high,
        "cut_off": sum(mark["cut_off"] and not mark["right"] for mark in marks),
        "refused": sum(mark["refused"] for mark in marks),
        "concurrency": min(concurrency, questions),
    }


def score_in_words(score: Score) -> str:
    return (
        f"{score['right']:,} of {score['asked']:,} right with {score['concurrency']} at once: "
        f"{100 * score['score']:.1f} % (95 % interval {100 * score['low']:.1f} to {100 * score['high']:.1f})"
    )


def key_of(asked: Question | Mark) -> str:
    """A question whose answer has been corrected is another question."""
    return digest([asked["question"], asked["answer"]])


def marks_by_question(marks: Sequence[Mark]) -> dict[str, bool]:
    return {key_of(mark): mark["right"] for mark in marks}


def require_floor(score: Score, floor: float | None) -> None:
    """A score from a part of the file gets the benefit of its margin."""
    if floor is not None and score["score" if score["asked"] == score["questions"] else "high"] < floor:
        counts = ((score["cut_off"], "cut off"), (score["refused"], "refused"))
        why = "".join(f"; {how}: {count}" for count, how in counts if count)
        raise Failed(QUESTIONS, f"it gets {score_in_words(score)}, and the floor is {100 * floor:g} %{why}")


def compared(now: Mapping[str, bool], before: Mapping[str, bool]) -> Compared:
    shared = now.keys() & before.keys()
    return {
        "shared": len(shared),
        "right_before": sum(before[key] for key in shared),
        "lost": sum(before[key] and not now[key] for key in shared),
        "gained": sum(now[key] and not before[key] for key in shared),
    }


def require_no_worse(changes: Compared, name: str) -> None:
    lost, gained = changes["lost"], changes["gained"]
    if is_worse(lost, gained):
        raise Failed(
            COMPARISON, f"it gets {lost} questions wrong that {name} got right, and only {gained} the other way"
        )
