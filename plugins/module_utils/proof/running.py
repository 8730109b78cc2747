"""The deep proof from start to end: the survey, and then each check's judgement, up to the first fault."""

from __future__ import annotations

import dataclasses
import math
import resource
import time
from collections.abc import Callable, Collection
from dataclasses import dataclass, field
from functools import partial

from ..answers.text import ask_for_a_token
from ..contracts import proof as checks
from ..contracts.proof import Baseline, Brief, Fault, Proof, Score, Subject, Summary
from ..engine.client import Endpoint, Unproven
from ..engine.completions import Engine, OutOfTime
from . import comparison, scoring
from .chat import CHAT_CHECKS, Talker
from .findings import NO_TIME, Failed, LeftOut
from .load import judge_load
from .long_answer import judge_long_answers
from .recall import judge_recall
from .sampling import judge_sampling
from .scope import Scope
from .survey import Survey, take_survey

_LOGPROBS = 5
_LONGEST_ANSWER = 2048
# For each rank, and for all together. vLLM's own batch is never smaller than the first.
_MOST_ON_A_RANK, _MOST_AT_ONCE = 128, 512
# For an engine that does not tell its context.
ASSUMED_CONTEXT, _SEARCHED_CONTEXT = 512, 2**20
_FOLLOW_UP_SECONDS = 600
# What a setting can be traded for. Nothing excuses an answer that depends on the load or the rank.
TRADES = (checks.RECALL, checks.LONG_INPUT, checks.LONG_ANSWER, checks.COMPARISON)


@dataclass(frozen=True)
class Reference:
    """An earlier proof, and how a message speaks of it. Comparing with it counts as this `check`."""

    proof: Proof
    name: str = "the last good release"
    check: str = checks.COMPARISON


@dataclass
class DeepProof:
    """Raises Unproven if the engine fails. A wrong answer is no error, but the result's `fault`."""

    endpoint: Endpoint
    subject: Subject
    brief: Brief
    reference: Reference | None
    # The release whose marks count, if that is not the reference.
    last_good: Proof | None = None
    _summary: Summary = field(init=False)

    def __post_init__(self) -> None:
        self._terms = self.brief["terms"]
        self._settings = {**self.subject["files"], **self.brief["settings"]}
        self._summary = {"time": time.time(), "seconds": 0, "proved": {}, "left_out": {}, "accepted": {}}
        self._score: Score | None = None
        self._marks: dict[str, bool] = {}
        most = self.subject["offers"]["most_logprobs"]
        self.engine = Engine(
            self.endpoint, self.subject["model"], _LOGPROBS if most is None or most >= _LOGPROBS else 0
        )

    def run(self) -> Proof:
        began, fault = time.monotonic(), None
        allow_many_sockets()
        try:
            scope = self._scope()
            survey = take_survey(self._ranks(), scope, self._terms["seconds"] or math.inf)
            for rank in survey.ranks:
                rank.engine = rank.engine.until(time.monotonic() + max(self._terms["seconds"] or 0, _FOLLOW_UP_SECONDS))
            try:
                self._judge(survey, scope)
            except Failed as failure:
                fault = Fault(check=failure.check, what=failure.what, changed=self._changed)
            else:
                self._require_an_answer(survey)
        finally:
            self.engine.over.set()
        self._summary["seconds"] = round(time.monotonic() - began, 1)
        baseline: Baseline = {
            "weights": self.subject["weights"],
            "settings": self._settings,
            "noise": comparison.measured_noise(survey),
            "samples": comparison.samples_of(survey.ranks[0]),
            "abilities": survey.conversation.abilities,
            "marks": self._marks,
        }
        return {"summary": self._summary, "baseline": baseline, "score": self._score, "fault": fault}

    @property
    def _before(self) -> Baseline | None:
        baseline = self.reference.proof["baseline"] if self.reference else None
        return baseline if baseline and baseline["weights"] == self.subject["weights"] else None

    @property
    def _marks_before(self) -> dict[str, bool]:
        baseline = self.last_good["baseline"] if self.last_good else self._before
        return baseline["marks"] if baseline and baseline["weights"] == self.subject["weights"] else {}

    @property
    def _changed(self) -> list[str] | None:
        if not self.reference or self.reference.check != checks.COMPARISON:
            return None
        changed = comparison.changed_settings(self.reference.proof["baseline"]["settings"], self._settings)
        # Other weights come with other files.
        return changed if self._before else ["model", *(name for name in changed if name in self.brief["settings"])]

    def _scope(self) -> Scope:
        served = self.endpoint.context() or self.subject["offers"]["context"]
        context = min(served or _SEARCHED_CONTEXT, self._terms["context"] or _SEARCHED_CONTEXT)
        if served and context < served:
            self._summary["left_out"][checks.RECALL] = f"`context` stops it at {context:,} of {served:,} tokens"
        room, seed = served or ASSUMED_CONTEXT, self._terms["seed"]
        most_tokens = min(_LONGEST_ANSWER, room * 3 // 4)
        return Scope(
            seed=seed,
            context=context,
            is_context_known=bool(served),
            answer_tokens=min(most_tokens, room // 8) if self._terms["seconds"] else most_tokens,
            most_answer_tokens=most_tokens,
            batch=self.subject["offers"]["batch"] or _MOST_ON_A_RANK,
            concurrency=self._terms["concurrency"] or usual_concurrency(self.subject),
            skip=self._terms["skip"],
            talker=Talker(self.subject, room, seed, self._before["abilities"] if self._before else ()),
        )

    def _ranks(self) -> list[Engine]:
        count = self.subject["ranks"]
        if count > 1:
            try:
                # An engine that lets a request choose its rank refuses one that it does not have.
                ask_for_a_token(self.endpoint, self.engine.model, count)
                self._summary["left_out"][checks.RANKS] = "this engine does not let a request choose its rank"
            except Unproven:
                pass
        return [dataclasses.replace(self.engine, rank=rank if count > 1 else None) for rank in range(count)]

    def _judge(self, survey: Survey, scope: Scope) -> None:
        """In the order in which one fault would also show as the next, so that the first names the cause."""
        left_out, conversation = self._summary["left_out"], survey.conversation
        self._note_time(survey, scope)
        self._check(checks.RECALL, partial(judge_recall, survey, scope))
        self._check(checks.LONG_ANSWER, partial(judge_long_answers, survey, scope))
        self._summary["proved"].update(conversation.proved)
        left_out.update(conversation.left_out)
        for name in CHAT_CHECKS:
            if name in conversation.faults:
                raise Failed(name, conversation.faults[name])
        self._check(checks.LOAD, partial(judge_load, survey, scope, left_out))
        self._check(checks.SAMPLING, partial(self._sample, survey))
        if len(survey.ranks) > 1 and checks.RANKS not in left_out:
            self._check(checks.RANKS, partial(comparison.judge_ranks, survey))
        if self.reference:
            self._check(self.reference.check, partial(self._compare, survey, self.reference))
        if self.brief["questions"]:
            self._check(checks.QUESTIONS, partial(self._ask_questions, scope))
        if self._marks:
            changes = scoring.compared(self._marks, self._marks_before)
            self._check(checks.COMPARISON, partial(scoring.require_no_worse, changes, Reference.name))
        left_out.update(dict.fromkeys(self._terms["skip"], "`skip` names it"))

    def _require_an_answer(self, survey: Survey) -> None:
        """A request for which there was no time may have hung the engine."""
        patient = dataclasses.replace(self.endpoint, timeout=_FOLLOW_UP_SECONDS)
        for rank in survey.ranks:
            ask_for_a_token(patient, self.engine.model, rank.engine.rank)

    def _sample(self, survey: Survey) -> str:
        # An engine that the load has hung must not be taken for one that cannot sample.
        self._require_an_answer(survey)
        return judge_sampling(survey)

    def _note_time(self, survey: Survey, scope: Scope) -> None:
        left_out, counts = self._summary["left_out"], [rank.count[1] for rank in survey.ranks if rank.count]
        if not all(rank.is_whole for rank in survey.ranks):
            left_out[checks.RECALL] = f"{NO_TIME} the longer prompts, up to {scope.context:,} tokens"
        if any(not count.is_cut_off and len(count.tokens) < scope.answer_tokens for count in counts):
            left_out[checks.LONG_ANSWER] = f"{NO_TIME} all {scope.answer_tokens:,} tokens"

    def _check(self, name: str, judge: Callable[[], str | None]) -> None:
        if name in self._terms["skip"]:
            return
        try:
            if shown := judge():
                self._summary["proved"][name] = shown
        except LeftOut as reason:
            self._summary["left_out"][name] = str(reason)
        except OutOfTime:
            raise Failed(name, "an answer was wrong, and the time ran out before that was settled") from None
        except Failed as failure:
            if not (traded := self._traded(name)):
                raise
            self._summary["accepted"][name] = f"for {', '.join(traded)}: {failure.what}"

    def _traded(self, check: str) -> list[str]:
        """The accepted settings that excuse this loss: new ones, and those for which it was accepted before."""
        accepted = self.reference.proof["summary"]["accepted"] if self.reference and self._before else {}
        was_accepted = check != checks.COMPARISON and check in accepted
        names = self._settings if self._changed is None or was_accepted else self._changed
        return [name for name in names if check in TRADES and is_named(name, self._terms["accept"])]

    def _compare(self, survey: Survey, reference: Reference) -> str:
        if not self._before:
            raise LeftOut(f"{reference.name} has other weights")
        return comparison.judge_against(survey, self._before, reference.check, reference.name)

    def _ask_questions(self, scope: Scope) -> str:
        questions, concurrency = self.brief["questions"], scope.concurrency * self.subject["ranks"]
        marks = scoring.ask_questions(
            self.engine,
            questions,
            concurrency=concurrency,
            max_tokens=scoring.answer_tokens(scope.talker.context),
            seed=scope.seed,
            seconds=self._terms["questions_seconds"] or math.inf,
        )
        self._score, self._marks = (
            scoring.score_of(marks, len(questions), concurrency),
            scoring.marks_by_question(marks),
        )
        if len(marks) < len(questions):
            self._summary["left_out"][checks.QUESTIONS] = f"{NO_TIME} {len(questions) - len(marks):,} of them"
        scoring.require_floor(self._score, self._terms["floor"])
        return scoring.score_in_words(self._score)


def usual_concurrency(subject: Subject) -> int:
    """For each rank."""
    return min(
        subject["offers"]["batch"] or _MOST_ON_A_RANK, _MOST_ON_A_RANK, max(_MOST_AT_ONCE // subject["ranks"], 8)
    )


def is_named(setting: str, names: Collection[str]) -> bool:
    """`max_model_len` and `--max-model-len` are one flag, and a flag's name stands for its dotted fields too."""
    spellings = {name.lstrip("-").replace("_", "-") for name in names}
    return not spellings.isdisjoint({setting.replace("_", "-"), setting.replace("_", "-").partition(".")[0]})


def allow_many_sockets() -> None:
    most = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    # macOS calls it unlimited, and then refuses that.
    resource.setrlimit(resource.RLIMIT_NOFILE, (10240 if most == resource.RLIM_INFINITY else most, most))
