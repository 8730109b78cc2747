"""Under load against alone. A race spoils only some answers, so one wrong answer is followed up with further rounds."""

from __future__ import annotations

import dataclasses
import itertools
from collections.abc import Iterator

from ..base.threads import side_by_side
from ..contracts.proof import LOAD
from ..engine.completions import Completion
from .busy import Round, busy_round
from .differences import contradicts, excess_drift, quoted, sample_of
from .findings import NO_TIME, Failed, LeftOut
from .long_answer import breakdown
from .prompts import Prompt, is_recalled, strays_at
from .scope import Scope
from .survey import RankSurvey, Survey

_FURTHER_ROUNDS = 3
_MOST_COUNTS_REPLAYED = 4
_STUCK_SECONDS = 30
# A prompt hangs if it waits this many times as long as the whole calm part took. Long prompts get more time, since
# none is cached under load and they wait for each other.
_SLOWDOWN, _SLOWDOWN_AT_LENGTH = 3, 10
# A large batch has kernels of its own, whose rounding cannot be measured beforehand.
_LARGE_BATCH_NOISE = 0.2

# By what was asked, what went wrong.
Suspects = dict[str, str]


def judge_load(survey: Survey, scope: Scope, left_out: dict[str, str]) -> str:
    rounds = [(rank, rank.busy) for rank in survey.ranks if rank.busy]
    if not rounds:
        raise LeftOut("the engine takes one request at a time")
    for rank, busy in rounds:
        for prompt, seconds in busy.unanswered:
            slowdown = _SLOWDOWN_AT_LENGTH if prompt.sentences else _SLOWDOWN
            if seconds > max(_STUCK_SECONDS, slowdown * survey.calm_seconds):
                what = f"a prompt of {rank.calm[prompt].prompt_tokens:,} tokens gets no answer in {seconds:.0f} s"
                raise Failed(LOAD, f"{rank.where}with {scope.concurrency} requests at once, {what}")
    suspects = [dict(_suspects(rank, busy, survey, 0)) for rank, busy in rounds]
    if any(suspects) or any(rank.count_broke_under_load for rank in survey.ranks):
        _follow_up(survey, scope, suspects)
        left_out[LOAD] = f"one answer was wrong under load, and none other in {_FURTHER_ROUNDS} further rounds"
    elif not all(busy.is_whole for __, busy in rounds):
        left_out[LOAD] = f"{NO_TIME} every prompt"
    if not all(busy.answers for __, busy in rounds):
        raise LeftOut(f"{NO_TIME} it")
    answers = sum(len(busy.answers) + len(busy.counts) + len(busy.chats) for __, busy in rounds)
    return f"{answers:,} answers with {scope.concurrency} requests at once{' on each rank' if len(rounds) > 1 else ''}"


def _follow_up(survey: Survey, scope: Scope, suspects: list[Suspects]) -> None:
    """One answer can be rounding at its worst, and would then recur. Two different ones are a fault."""
    for number in range(1, _FURTHER_ROUNDS + 1):
        for rank, found, again in zip(survey.ranks, suspects, _round(survey, scope, number)):
            found.update(again)
            if again and len(found) > 1:
                load = _lowest_load(survey, scope, rank)
                what = f"answers go wrong under load, from about {load} requests at once: {next(iter(again.values()))}"
                raise Failed(LOAD, rank.where + what)


def _lowest_load(survey: Survey, scope: Scope, rank: RankSurvey) -> int:
    load = scope.concurrency
    while load >= 4 and _round(survey, dataclasses.replace(scope, concurrency=load // 2), 0)[survey.ranks.index(rank)]:
        load //= 2
    return load


def _round(survey: Survey, scope: Scope, number: int) -> list[Suspects]:
    """All ranks are busy together, since experts tie them to each other. They are judged when all are idle again."""

    def keep_busy(rank: RankSurvey) -> Round:
        whole = rank.count_broke_under_load
        return busy_round(rank.engine, list(rank.calm), scope, survey.conversation, counts_whole=whole)

    rounds = side_by_side(keep_busy, survey.ranks)
    return [dict(_suspects(rank, busy, survey, number)) for rank, busy in zip(survey.ranks, rounds)]


def _suspects(rank: RankSurvey, busy: Round, survey: Survey, number: int) -> Iterator[tuple[str, str]]:
    for prompt, answer in busy.answers:
        if _differs(prompt, rank.calm[prompt], answer):
            alone, length = quoted(rank.calm[prompt].tokens), answer.prompt_tokens
            yield prompt.key, f"a prompt of {length:,} tokens gets {quoted(answer.tokens)}, but {alone} when sent alone"
    pairs = [(sample_of(rank.calm[prompt]), sample_of(answer)) for prompt, answer in busy.answers]
    if how := excess_drift(pairs, max(survey.noise, _LARGE_BATCH_NOISE)):
        yield f"drift {number}", how
    strayed = (count for count in busy.counts if strays_at(*count) is not None)
    for prompt, answer in itertools.islice(strayed, _MOST_COUNTS_REPLAYED):
        if how := breakdown(rank.engine, prompt, answer):
            yield prompt.key, f"a long answer falls apart {how}"
    for what in itertools.islice(filter(None, busy.chats), 1):
        yield f"chat {number}", what


def _differs(prompt: Prompt, alone: Completion, busy: Completion) -> bool:
    if alone.likeliest:
        return contradicts(sample_of(alone), sample_of(busy))
    return is_recalled(prompt, alone) and not is_recalled(prompt, busy)
