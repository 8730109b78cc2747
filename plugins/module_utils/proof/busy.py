"""One round of requests with a rank's batch full."""

from __future__ import annotations

import contextlib
import itertools
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial

from ..base.threads import in_background, side_by_side
from ..engine.completions import Completion, Engine, OutOfTime, Refused
from .chat import Conversation
from .findings import Failed, LeftOut
from .prompts import Prompt, counting_prompt
from .scope import Scope

_START_SECONDS = 10


@dataclass
class Round:
    """`chats` has what was wrong with each, if anything. `unanswered` has how long each such prompt waited."""

    answers: list[tuple[Prompt, Completion]] = field(default_factory=list)
    counts: list[tuple[Prompt, Completion]] = field(default_factory=list)
    chats: list[str | None] = field(default_factory=list)
    is_whole: bool = False
    unanswered: list[tuple[Prompt, float]] = field(default_factory=list)

    def ask(self, engine: Engine, prompt: Prompt) -> None:
        began = time.monotonic()
        try:
            self.answers.append((prompt, engine.complete(prompt.text, prompt.max_tokens)))
        except OutOfTime:
            self.unanswered.append((prompt, time.monotonic() - began))
            raise

    def chat(self, check: Callable[[], object]) -> None:
        try:
            with contextlib.suppress(LeftOut), _unless_overloaded():
                check()
            self.chats.append(None)
        # A wrong token breaks a schema's grammar, and the engine then answers 500.
        except (Failed, Refused) as failure:
            self.chats.append(str(failure))


def busy_round(
    engine: Engine, prompts: Sequence[Prompt], scope: Scope, conversation: Conversation, *, counts_whole: bool = False
) -> Round:
    """Half of the batch counts, each from its own number, and the prompts and chats go through the other half."""
    engine, found = engine.uncached(), Round()
    counters = min(scope.concurrency, scope.batch) // 2
    askers = scope.concurrency - counters
    jobs = [partial(found.chat, check) for check in scope.talker.repeats(engine, conversation)]
    jobs += (partial(found.ask, engine, prompt) for prompt in prompts)
    # A large batch is filled up with the shortest prompts, each read anew.
    short = itertools.cycle(prompt for prompt in prompts if not prompt.sentences)
    more = itertools.islice(short, max(2 * askers - len(jobs), 0))
    waiting = iter([*jobs, *(partial(found.ask, engine.uncached(), prompt) for prompt in more)])

    def work(__: int) -> bool:
        with contextlib.suppress(OutOfTime):
            for job in waiting:
                with _unless_overloaded():
                    job()
            return True
        return False

    with _counting(engine, scope, counters, found, counts_whole=counts_whole):
        found.is_whole = all(side_by_side(work, range(askers)))
    return found


@contextlib.contextmanager
def _counting(engine: Engine, scope: Scope, counters: int, found: Round, *, counts_whole: bool) -> Iterator[None]:
    """The block begins once every count has its first token. They are cut off at its end, unless `counts_whole`."""
    started, done, numbers = [threading.Event() for __ in range(counters)], threading.Event(), itertools.count()

    def count(has_started: threading.Event) -> None:
        def goes_on(__: Completion) -> bool:
            has_started.set()
            return counts_whole or not done.is_set()

        try:
            with _unless_overloaded():
                while not done.is_set() and engine.has_time:
                    prompt = counting_prompt((scope.seed, next(numbers)), scope.most_answer_tokens)
                    found.counts.append((prompt, engine.stream(prompt.text, prompt.max_tokens, goes_on)))
        finally:
            has_started.set()

    counting = in_background(partial(side_by_side, count, started))
    # An engine whose cache is small lets some of them wait.
    patience = time.monotonic() + min(_START_SECONDS, (engine.deadline - time.monotonic()) / 4)
    try:
        for has_started in started:
            has_started.wait(max(patience - time.monotonic(), 0))
        yield
    finally:
        done.set()
    counting.result()


@contextlib.contextmanager
def _unless_overloaded() -> Iterator[None]:
    """An engine that limits its queue is right to refuse."""
    try:
        yield
    except Refused as refusal:
        if not refusal.is_overload:
            raise
