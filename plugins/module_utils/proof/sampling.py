"""Sampled against greedy. Most clients sample, and that takes kernels which no greedy request reaches.

With `top_k` 1 only the likeliest token can be drawn, however high the temperature. So the answer is known.
"""

from __future__ import annotations

from functools import partial

from ..base.threads import side_by_side
from ..contracts.proof import SAMPLING
from ..engine.completions import Completion, Refused
from .differences import parting, quoted, sample_of
from .findings import NO_TIME, Failed, LeftOut
from .prompts import Prompt, is_recalled
from .survey import RankSurvey, Survey

# So hot that a sampler which loses `top_k` soon draws nonsense.
_SETTINGS = {"temperature": 1.5, "top_k": 1, "top_p": 0.9}


def judge_sampling(survey: Survey) -> str:
    answers = sum(side_by_side(_sound_answers, survey.ranks))
    if not answers:
        raise LeftOut(f"{NO_TIME} it")
    return f"{answers} answers at temperature {_SETTINGS['temperature']}"


def _sound_answers(rank: RankSurvey) -> int:
    # These repeat a part of their prompt, so even a speculator that only looks up n-grams drafts for them.
    prompts = [prompt for prompt in rank.calm if not prompt.sentences]
    answers = side_by_side(partial(_sampled, rank), prompts)
    wrong = [(prompt, answer) for prompt, answer in zip(prompts, answers) if _strays(prompt, rank.calm[prompt], answer)]
    # One can be rounding at its worst.
    if len(wrong) > 1:
        prompt, answer = wrong[0]
        raise Failed(
            SAMPLING,
            f"{rank.where}a request that samples only the likeliest token gets {quoted(answer.tokens)}, "
            f"and a greedy one {quoted(rank.calm[prompt].tokens)}",
        )
    return len(prompts) - len(wrong)


def _sampled(rank: RankSurvey, prompt: Prompt) -> Completion:
    try:
        return rank.engine.complete(prompt.text, prompt.max_tokens, **_SETTINGS)
    except Refused as refusal:
        if refusal.is_overload:
            raise LeftOut("the engine's queue was full") from refusal
        raise Failed(SAMPLING, f"{rank.where}a request that samples fails: {refusal}") from refusal


def _strays(prompt: Prompt, greedy: Completion, sampled: Completion) -> bool:
    if not greedy.likeliest:
        return is_recalled(prompt, greedy) and not is_recalled(prompt, sampled)
    # Tokens that are equally likely all pass `top_k`.
    place = parting(sample_of(greedy), sample_of(sampled))
    return place is not None and sampled.tokens[place] not in greedy.likeliest[place]
