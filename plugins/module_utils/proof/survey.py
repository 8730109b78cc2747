"""Asking everything once, within the time budget. Nothing is judged here.

Each rank counts aloud from start to end, which is the long answer. Beside that it first gets one prompt and one
chat at a time, and then the same ones with its batch full.
"""

from __future__ import annotations

import contextlib
import itertools
import threading
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial

from ..base.threads import in_background, side_by_side
from ..contracts.proof import LOAD, LONG_ANSWER
from ..engine.completions import Completion, Engine, OutOfTime, Refused
from . import differences
from .busy import Round, busy_round
from .chat import Conversation
from .prompts import ANSWER_TOKENS, Prompt, counting_prompt, recall_prompts
from .scope import Scope

# The share of the budget after which the load begins, whatever has yet to be asked.
_CALM_SHARE = 0.6
# The count goes on for this long, if the context allows, even when all else has been asked. A fault that comes late in
# an answer can only be waited for, and this leaves the proof of a small service within 15 s.
_COUNTING_SECONDS = 12
# Each text has four times the sentences of the last. They do not depend on the context, so releases can be compared.
_FIRST_SENTENCES, _GROWTH = 48, 4
# The shortest prompt takes as many tokens as this many sentences do, or a little more.
_SENTENCES_IN_THE_SHORTEST = 4.3


@dataclass
class RankSurvey:
    """`noise` is how far its log-probabilities move when a token is read with the prompt, and not generated."""

    engine: Engine
    calm: dict[Prompt, Completion] = field(default_factory=dict)
    is_whole: bool = False
    noise: float = 0
    count: tuple[Prompt, Completion] | None = None
    count_broke_under_load: bool = False
    busy: Round | None = None

    @property
    def where(self) -> str:
        return "" if self.engine.rank is None else f"on data-parallel rank {self.engine.rank}, "

    def by_length(self) -> Iterator[tuple[int, list[Prompt]]]:
        """Each text's length in tokens, and its prompts."""
        for __, group in itertools.groupby(self.calm, lambda prompt: prompt.sentences):
            prompts = list(group)
            yield self.calm[prompts[0]].prompt_tokens, prompts


@dataclass(frozen=True)
class Survey:
    ranks: list[RankSurvey]
    conversation: Conversation
    calm_seconds: float

    @property
    def noise(self) -> float:
        return max(rank.noise for rank in self.ranks)


def take_survey(engines: Sequence[Engine], scope: Scope, seconds: float) -> Survey:
    began, ranks, is_asked = time.monotonic(), [RankSurvey(engine) for engine in engines], threading.Event()
    count, calm_until = counting_prompt(scope.seed, scope.most_answer_tokens), began + seconds * _CALM_SHARE

    def goes_on(answer: Completion) -> bool:
        is_long_enough = len(answer.tokens) >= scope.answer_tokens and time.monotonic() > began + _COUNTING_SECONDS
        return not (is_long_enough and is_asked.is_set())

    counting = [
        in_background(partial(engine.until(began + seconds).stream, count.text, count.max_tokens, goes_on))
        for engine in (() if LONG_ANSWER in scope.skip else engines)
    ]
    # Templates and parsers belong to the API server, which all ranks share.
    talking = in_background(partial(scope.talker.converse, engines[0].until(calm_until), scope.skip))
    side_by_side(partial(_climb, scope, calm_until), ranks)
    conversation, calm_seconds = talking.result(), time.monotonic() - began

    def keep_busy(rank: RankSurvey) -> None:
        rank.busy = busy_round(rank.engine.until(began + seconds), list(rank.calm), scope, conversation)

    if LOAD not in scope.skip and scope.concurrency > 1:
        side_by_side(keep_busy, ranks)
    is_asked.set()
    for rank, counted in zip(ranks, counting):
        rank.count = count, counted.result()
    return Survey(ranks, conversation, calm_seconds)


def _climb(scope: Scope, deadline: float, rank: RankSurvey) -> None:
    """Ask for the lists in ever longer texts, up to the context."""
    engine, lengths = rank.engine.until(deadline), {}
    sentences: int | None = 0
    is_shortened = False
    with contextlib.suppress(OutOfTime):
        while sentences is not None:
            prompts = recall_prompts((scope.seed, sentences), sentences)
            try:
                for prompt in prompts:
                    rank.calm[prompt] = engine.complete(prompt.text, prompt.max_tokens)
            except Refused as refusal:
                if refusal.status != 400 or not sentences or (is_shortened and scope.is_context_known):
                    raise
                if is_shortened:
                    break
                # An unusual tokenizer takes more tokens than was foreseen.
                sentences, is_shortened = sentences * 2 // 3, True
                continue
            lengths[sentences] = rank.calm[prompts[0]].prompt_tokens
            sentences = None if is_shortened else next_length(lengths, scope.context)
            # Noise grows with the length, so the shortest prompt's counts only if there is no other.
            if prompts[-1].sentences or sentences is None:
                rank.noise = max(rank.noise, _noise(engine, prompts[-1], rank.calm[prompts[-1]]))
        rank.is_whole = True


def next_length(lengths: dict[int, int], context: int) -> int | None:
    """The next text's sentences, from the tokens that the earlier ones took."""
    last = max(lengths)
    each = (lengths[last] - lengths[0]) / last if last else lengths[0] / _SENTENCES_IN_THE_SHORTEST
    most = int(0.96 * (context - lengths[0] - 2 * ANSWER_TOKENS) / max(each, 1))
    following = last * _GROWTH or _FIRST_SENTENCES
    if most > following * 1.25:
        return following
    return most if most > last * 1.25 else None


def _noise(engine: Engine, prompt: Prompt, answer: Completion) -> float:
    longer = answer.continued(prompt.text, 1) if answer.likeliest else None
    again = engine.complete(longer, prompt.max_tokens - 1) if longer else Completion()
    if again.prompt_tokens != answer.prompt_tokens + 1:
        return 0
    return differences.drift([(differences.sample_of(answer, 1), differences.sample_of(again))])
