"""Sampled against greedy. Most clients sample, and that takes kernels which no greedy request reaches.

With `top_k` 1 only the likeliest token can be drawn, however high the temperature. So the answer is known.
"""

from __future__ import annotations

import time
from functools import partial

from ..base.threads import side_by_side
from ..contracts.proof import SAMPLING
from ..engine.client import Unproven
from ..engine.completions import Completion, OutOfTime, Refused
from .differences import contradicts, parting, quoted, sample_of
from .findings import NO_TIME, Failed, LeftOut
from .prompts import Prompt, is_recalled
from .survey import RankSurvey, Survey

# So hot that a sampler which loses `top_k` soon draws nonsense.
_SETTINGS = {"temperature": 1.5, "top_k": 1, "top_p": 0.9}
_ROUNDS = 4
_REPLY_SECONDS = 600


def judge_sampling(survey: Survey) -> str:
    answers = sum(side_by_side(_sound_answers, survey.ranks))
    if not answers:
        raise LeftOut(f"{NO_TIME} it")
    return f"{answers} answers at temperature {_SETTINGS['temperature']}"


def _sound_answers(rank: RankSurvey) -> int:
    """One wrong answer can be rounding at its worst, and is followed up. Two different ones are a fault."""
    # These repeat a part of their prompt, so even a speculator that only looks up n-grams drafts for them.
    prompts = [prompt for prompt in rank.calm if not prompt.sentences]
    wrong: dict[Prompt, Completion] = {}
    for __ in range(_ROUNDS):
        answers = zip(prompts, side_by_side(partial(_sampled, rank), prompts))
        wrong.update((prompt, answer) for prompt, answer in answers if _strays(prompt, rank.calm[prompt], answer))
        if len(wrong) != 1:
            break
    if len(wrong) > 1:
        prompt, answer = wrong.popitem()
        raise Failed(
            SAMPLING,
            f"{rank.where}a request that samples only the likeliest token gets {quoted(answer.tokens)}, "
            f"and a greedy one {quoted(rank.calm[prompt].tokens)}",
        )
    return len(prompts) - len(wrong)


def _sampled(rank: RankSurvey, prompt: Prompt) -> Completion:
    engine = rank.engine.until(time.monotonic() + _REPLY_SECONDS)
    try:
        return engine.complete(prompt.text, prompt.max_tokens, **_SETTINGS)
    except OutOfTime:
        raise Failed(SAMPLING, f"{rank.where}a request that samples gets no answer in {_REPLY_SECONDS} s") from None
    except Unproven as error:
        if isinstance(error, Refused) and error.is_overload:
            raise LeftOut(f"its requests were turned away with status {error.status}") from error
        raise Failed(SAMPLING, f"{rank.where}a request that samples fails: {error}") from error


def _strays(prompt: Prompt, greedy: Completion, sampled: Completion) -> bool:
    if not greedy.likeliest:
        return is_recalled(prompt, greedy) and not is_recalled(prompt, sampled)
    one, other = sample_of(greedy), sample_of(sampled)
    if (place := parting(one, other)) is None:
        return len(sampled.tokens) < len(greedy.tokens)
    # Tokens that are equally likely all pass `top_k`, so a parting alone is no fault.
    return sampled.tokens[place] not in greedy.likeliest[place] or contradicts(one, other)
