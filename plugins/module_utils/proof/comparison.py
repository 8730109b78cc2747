"""One rank against another, and a release against the last good one."""

from __future__ import annotations

from collections.abc import Mapping

from ..contracts.proof import RANKS, Baseline, Sample
from .differences import contradicts, drift, excess_drift, parting, quoted, sample_of
from .findings import Failed, LeftOut
from .survey import RankSurvey, Survey


def samples_of(rank: RankSurvey) -> dict[str, Sample]:
    answers = [*rank.calm.items(), *([rank.count] if rank.count else ())]
    return {prompt.key: sample_of(answer) for prompt, answer in answers if answer.likeliest}


def measured_noise(survey: Survey) -> float:
    """With the noise that load adds, since a release's long answer is given under load."""
    rank = survey.ranks[0]
    pairs = [
        (sample_of(rank.calm[prompt]), sample_of(answer)) for prompt, answer in (rank.busy.answers if rank.busy else ())
    ]
    return round(max(survey.noise, drift(pairs)), 4)


def judge_ranks(survey: Survey) -> str:
    first, *others = survey.ranks
    samples = samples_of(first)
    for rank in others:
        if how := _difference(rank, samples, measured_noise(survey)):
            raise Failed(RANKS, f"data-parallel rank {rank.engine.rank} differs from rank 0 {how}")
    return f"all {len(survey.ranks)} answer alike" if samples else f"all {len(survey.ranks)} were asked"


def judge_against(survey: Survey, before: Baseline, check: str, name: str) -> str:
    """`name` says in words what `before` is."""
    rank, noise = survey.ranks[0], max(before["noise"], measured_noise(survey))
    shared = [(before["samples"][key], sample) for key, sample in samples_of(rank).items() if key in before["samples"]]
    if not shared:
        raise LeftOut(f"there are no log-probabilities for the same prompts from {name}")
    if how := _difference(rank, before["samples"], noise):
        raise Failed(check, f"it differs from {name} {how}")
    return f"{len(shared)} answers as from {name}; log-probabilities moved by {drift(shared):.3f}, noise is {noise:.3f}"


def _difference(rank: RankSurvey, before: Mapping[str, Sample], noise: float) -> str | None:
    """At the shortest length at which there is one."""
    now, contradictions = samples_of(rank), []
    shared = before.keys() & now.keys()
    for tokens, prompts in rank.by_length():
        pairs = [(before[prompt.key], now[prompt.key]) for prompt in prompts if prompt.key in shared]
        contradictions += [(tokens, *pair) for pair in pairs if contradicts(*pair)]
        # One can be rounding at its worst.
        if len(contradictions) > 1:
            first, was, answer = contradictions[0]
            return f"from {first:,} tokens on: it says {quoted(answer['tokens'])} in place of {quoted(was['tokens'])}"
        if len(pairs) > 1 and (how := excess_drift(pairs, noise)):
            return f"from {tokens:,} tokens on: {how}"
    if not rank.count or rank.count_broke_under_load or rank.count[0].key not in shared:
        return None
    was, answer = before[rank.count[0].key], now[rank.count[0].key]
    place = parting(was, answer)
    if place is not None and contradicts(was, answer):
        new, old = (quoted(sample["tokens"], place) for sample in (answer, was))
        return f"after {place:,} tokens of a long answer: {new} in place of {old}"
    half = (min(len(was["tokens"]), len(answer["tokens"])) if place is None else place) // 2
    how = excess_drift([(_from(was, half), _from(answer, half))], noise)
    return how and f"from {half:,} tokens of a long answer on: {how}"


def _from(sample: Sample, start: int) -> Sample:
    return {"tokens": sample["tokens"][start:], "likeliest": sample["likeliest"][start:]}


def changed_settings(before: Mapping[str, str], now: Mapping[str, str]) -> list[str]:
    return sorted(name for name in before.keys() | now.keys() if before.get(name) != now.get(name))
