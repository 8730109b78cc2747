"""Asking everything once, within the time budget. Nothing is judged here.

Each rank counts aloud from start to end, which is the long answer. Beside that it first gets one request at a time,
and then the same ones with its batch full.
"""

from __future__ import annotations

import contextlib
import itertools
import threading
import time
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial

from ..base.threads import in_background, side_by_side
from ..contracts.proof import LOAD, LONG_ANSWER
from ..engine.completions import Completion, Engine, OutOfTime, Refused
from . import differences
from .chat import CHAT_CHECKS, Conversation, Talker
from .prompts import ANSWER_TOKENS, Prompt, counting_prompt, recall_prompts

# The shares of the budget by which recall and chat must end, so that there is time for the load.
_RECALL_SHARE, _CHAT_SHARE = 0.35, 0.65
# Each text has four times the sentences of the last. They do not depend on the context, so releases can be compared.
_FIRST_SENTENCES, _GROWTH = 12, 4
_MOST_TOKENS_IN_A_SENTENCE = 14


@dataclass(frozen=True)
class Scope:
    """How much is asked. `concurrency` is for each rank. Without `is_context_known`, a refusal marks its end."""

    seed: int
    context: int
    is_context_known: bool
    answer_tokens: int
    concurrency: int
    skip: Collection[str]
    talker: Talker


@dataclass
class Round:
    """What one rank answered while it was kept busy."""

    answers: list[tuple[Prompt, Completion]] = field(default_factory=list)
    counts: list[tuple[Prompt, Completion]] = field(default_factory=list)
    conversation: Conversation = field(default_factory=Conversation)
    is_whole: bool = False
    seconds: float = 0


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
    began, ranks = time.monotonic(), [RankSurvey(engine) for engine in engines]
    count = counting_prompt(scope.seed, scope.answer_tokens)
    counting = [
        in_background(partial(engine.until(began + seconds).stream, count.text, count.max_tokens))
        for engine in (() if LONG_ANSWER in scope.skip else engines)
    ]
    side_by_side(partial(_climb, scope, began + seconds * _RECALL_SHARE), ranks)
    # Templates and parsers belong to the API server, which all ranks share.
    chat_checks = set(CHAT_CHECKS).difference(scope.skip)
    conversation = scope.talker.converse(engines[0].until(began + seconds * _CHAT_SHARE), chat_checks)
    calm_seconds = time.monotonic() - began

    def keep_busy(rank: RankSurvey) -> None:
        rank.busy = busy_round(rank.engine.until(began + seconds), list(rank.calm), scope, conversation.proved)

    if LOAD not in scope.skip and scope.concurrency > 1:
        side_by_side(keep_busy, ranks)
    for rank, counted in zip(ranks, counting):
        rank.count = count, counted.result()
    return Survey(ranks, conversation, calm_seconds)


def _climb(scope: Scope, deadline: float, rank: RankSurvey) -> None:
    """Ask for the lists in ever longer texts, up to the context."""
    engine, lengths = rank.engine.until(deadline), {}
    sentences: int | None = 0
    with contextlib.suppress(OutOfTime):
        while sentences is not None:
            prompts = recall_prompts((scope.seed, sentences), sentences)
            try:
                for prompt in prompts:
                    rank.calm[prompt] = engine.complete(prompt.text, prompt.max_tokens)
            except Refused as refusal:
                if refusal.status == 400 and not scope.is_context_known:
                    break
                raise
            lengths[sentences] = rank.calm[prompts[0]].prompt_tokens
            rank.noise = max(rank.noise, _noise(engine, prompts[-1], rank.calm[prompts[-1]]))
            sentences = next_length(lengths, scope.context)
        rank.is_whole = True


def next_length(lengths: dict[int, int], context: int) -> int | None:
    """The next text's sentences, from the tokens that the earlier ones took."""
    last = max(lengths)
    # A tokenizer of bytes takes five times as many tokens, and the shortest prompt shows that.
    each = (lengths[last] - lengths[0]) / last if last else max(_MOST_TOKENS_IN_A_SENTENCE, lengths[0] / 3)
    most = int(0.96 * (context - lengths[0] - 2 * ANSWER_TOKENS) / max(each, 1))
    following = last * _GROWTH or _FIRST_SENTENCES
    if most > following * 1.25 or (not last and most >= following):
        return following
    return most if most > last * 1.1 else None


def _noise(engine: Engine, prompt: Prompt, answer: Completion) -> float:
    longer = answer.continued(prompt.text, 1) if answer.likeliest else None
    again = engine.complete(longer, prompt.max_tokens - 1) if longer else Completion()
    if again.prompt_tokens != answer.prompt_tokens + 1:
        return 0
    return differences.drift([(differences.sample_of(answer, 1), differences.sample_of(again))])


def busy_round(
    engine: Engine, prompts: Sequence[Prompt], scope: Scope, chat_checks: Collection[str], *, counts_whole: bool = False
) -> Round:
    """Half of the batch counts, each from its own number, and the prompts go through the other half."""
    engine, found, began = engine.uncached(), Round(), time.monotonic()
    counters, askers = scope.concurrency // 2, scope.concurrency - scope.concurrency // 2
    started, done, numbers = threading.Semaphore(0), threading.Event(), itertools.count()

    def count(__: int) -> None:
        is_first = True

        def goes_on() -> bool:
            nonlocal is_first
            if is_first:
                is_first = False
                started.release()
            return counts_whole or not done.is_set()

        try:
            while not done.is_set() and time.monotonic() < engine.deadline - 1 and not engine.over.is_set():
                prompt = counting_prompt((scope.seed, next(numbers)), scope.answer_tokens)
                found.counts.append((prompt, engine.stream(prompt.text, prompt.max_tokens, goes_on)))
        except Refused as refusal:
            if not refusal.is_overload:
                raise
        finally:
            started.release()

    def ask(asked: Engine, prompt: Prompt) -> None:
        try:
            found.answers.append((prompt, asked.complete(prompt.text, prompt.max_tokens)))
        except Refused as refusal:
            if not refusal.is_overload:
                raise

    def converse() -> None:
        found.conversation = scope.talker.converse(engine, chat_checks, is_repeat=True)

    jobs: list[Callable[[], None]] = [converse, *(partial(ask, engine, prompt) for prompt in prompts)]
    # A large batch is filled up with the short prompts, each read anew.
    short = itertools.cycle(prompt for prompt in prompts if prompt.sentences <= _FIRST_SENTENCES)
    jobs += (
        partial(ask, engine.uncached(), prompt) for prompt in itertools.islice(short, max(2 * askers - len(jobs), 0))
    )
    waiting = iter(jobs)

    def work(__: int) -> bool:
        with contextlib.suppress(OutOfTime):
            for job in waiting:
                job()
            return True
        return False

    counting = in_background(partial(side_by_side, count, range(counters)))
    try:
        for __ in range(counters):
            started.acquire()
        found.is_whole = all(side_by_side(work, range(askers)))
    finally:
        done.set()
    counting.result()
    found.seconds = time.monotonic() - began
    return found
