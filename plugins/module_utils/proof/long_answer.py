"""A long answer, late against early. Where a count goes wrong, the engine is asked again with that much as the prompt.

If it then says the same, the slip is the model's own. Otherwise the engine has gone wrong while it generated.
"""

from __future__ import annotations

from ..contracts.proof import LONG_ANSWER
from ..engine.completions import Completion, Engine
from .differences import GROSS, contradicts, quoted, sample_of
from .findings import NO_TIME, Failed, LeftOut
from .prompts import Prompt, counting_prompt, strays_at
from .scope import Scope
from .survey import RankSurvey, Survey


def breakdown(engine: Engine, prompt: Prompt, answer: Completion) -> str | None:
    """Where and how the answer falls apart, if it does."""
    stray, length, engine = strays_at(prompt, answer), len(answer.likeliest), engine.uncached()
    if stray is None or stray >= length:
        return None
    likeliest = answer.likeliest[stray]
    if likeliest and max(likeliest.values()) - likeliest.get(answer.tokens[stray], 0) > GROSS:
        why = "a token is chosen that the model finds very unlikely, perhaps because of a default penalty"
        return f"after {stray:,} tokens, where {why}: {quoted(answer.tokens, stray)}"
    for place in sorted({stray, *(max(length * quarter // 4 - 1, stray) for quarter in (1, 2, 3, 4))}):
        start = answer.continued(prompt.text, place)
        if start and contradicts(sample_of(answer, place), sample_of(engine.complete(start, 1))):
            return f"{'after' if place == stray else 'within'} {place:,} tokens: {quoted(answer.tokens, place)}"
    return None


def judge_long_answers(survey: Survey, scope: Scope) -> str:
    shortest = min(_sound_tokens(rank, scope) for rank in survey.ranks)
    if not shortest:
        is_empty = not all(rank.count and rank.count[1].tokens for rank in survey.ranks)
        raise LeftOut(f"{NO_TIME} it" if is_empty else "the model does not count")
    return f"{shortest:,} tokens"


def _sound_tokens(rank: RankSurvey, scope: Scope) -> int:
    if not rank.count:
        return 0
    prompt, answer = rank.count
    if breakdown(rank.engine, prompt, answer):
        again = counting_prompt((scope.seed, "again"), len(answer.tokens))
        if how := breakdown(rank.engine, again, rank.engine.complete(again.text, again.max_tokens)):
            raise Failed(LONG_ANSWER, f"{rank.where}a long answer falls apart {how}")
        # It holds when it is alone, so it is for the check under load to follow up.
        rank.count_broke_under_load = True
    stray = None if answer.likeliest else strays_at(prompt, answer)
    return len(answer.tokens) if stray is None else stray
