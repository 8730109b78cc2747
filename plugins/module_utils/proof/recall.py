"""Recall, long against short. A model may be weaker at length. It fails if it has all but lost a part of the text."""

from __future__ import annotations

from collections.abc import Sequence

from ..contracts.proof import RECALL
from ..engine.completions import Completion, Engine
from .differences import quoted
from .findings import Failed, LeftOut
from .prompts import DEPTHS, Prompt, is_recalled, recall_prompts
from .scope import Scope
from .survey import RankSurvey, Survey

# A miss is followed up with two further texts of this many lists, all at its depth.
_LISTS = 6
_HALVINGS = 4


def judge_recall(survey: Survey, scope: Scope) -> str:
    if not any(is_recalled(*asked) for rank in survey.ranks for asked in rank.calm.items() if not asked[0].sentences):
        raise LeftOut("the model cannot repeat a list even from a short prompt")
    cleared: set[Prompt] = set()
    for rank in survey.ranks:
        good = 0
        for __, prompts in rank.by_length():
            missed = [prompt for prompt in prompts if not is_recalled(prompt, rank.calm[prompt])]
            for prompt in missed:
                # The shortest text has nothing shorter to be held against. A fault there shows in the longer ones too.
                if prompt.sentences and prompt not in cleared:
                    _follow_up(rank, scope, prompt, good)
                    cleared.add(prompt)
            good = prompts[0].sentences
    asked = [asked for rank in survey.ranks for asked in rank.calm.items()]
    longest = min(max((tokens for tokens, __ in rank.by_length()), default=0) for rank in survey.ranks)
    recalled = sum(is_recalled(*pair) for pair in asked)
    return f"{recalled} of {len(asked)} lists at {len(DEPTHS)} depths, up to {longest:,} tokens"


def _follow_up(rank: RankSurvey, scope: Scope, missed: Prompt, good_sentences: int) -> None:
    def lists(number: int, sentences: int, count: int = _LISTS) -> list[Prompt]:
        # The further lists take the place of as many sentences.
        fewer = max(sentences - 2 * max(count - len(DEPTHS), 0), 0)
        return recall_prompts((scope.seed, "again", number), fewer, [missed.depth] * count)

    long: list[tuple[Prompt, Completion]] = []
    for number in range(2):
        long += _answers(rank.engine, lists(number, missed.sentences))
        if _recalled(long) > 2 + number:
            return
    # Each is read anew, so that a fault of the prefix cache does not pass for the model's own.
    short = [pair for number in range(_LISTS) for pair in _answers(rank.engine.uncached(), lists(number, 0, 1))]
    if _recalled(short) < _LISTS - 1:
        raise LeftOut("the model does not repeat a list reliably even from a short prompt")

    good, bad, tokens = good_sentences, missed.sentences, long[0][1].prompt_tokens
    for number in range(_HALVINGS):
        middle = (good + bad) // 2
        between = _answers(rank.engine, lists(number, middle, len(DEPTHS)))
        if _recalled(between) > 1:
            good = middle
        else:
            bad, tokens = middle, min(tokens, between[0][1].prompt_tokens)
    prompt, answer = next(pair for pair in long if not is_recalled(*pair))
    raise Failed(
        RECALL,
        f"{rank.where}recall fails from about {tokens:,} tokens on. It repeats {_recalled(long)} of {len(long)} lists "
        f"from the {DEPTHS[missed.depth]} of a prompt of {answer.prompt_tokens:,} tokens, and {_recalled(short)} of "
        f"{len(short)} from a short one. In place of {prompt.expected!r} it says {quoted(answer.tokens)}",
    )


def _answers(engine: Engine, prompts: Sequence[Prompt]) -> list[tuple[Prompt, Completion]]:
    return [(prompt, engine.complete(prompt.text, prompt.max_tokens)) for prompt in prompts]


def _recalled(answers: Sequence[tuple[Prompt, Completion]]) -> int:
    return sum(is_recalled(*pair) for pair in answers)
