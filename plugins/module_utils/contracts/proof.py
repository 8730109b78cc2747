"""What the deep proof of a release is asked to do, and what it leaves on the replica's head."""

from __future__ import annotations

from typing import Literal, TypedDict

from .release import Check

RECALL, LONG_ANSWER, CHAT, REASONING, TOOLS, SCHEMA = "recall", "long_answer", "chat", "reasoning", "tools", "schema"
LOAD, RANKS, COMPARISON, POOLS, QUESTIONS = "load", "ranks", "comparison", "pools", "questions"
IMAGES, LONG_INPUT, SAMPLING = "images", "long_input", "sampling"
CHECKS = (
    *(RECALL, LONG_INPUT, LONG_ANSWER, CHAT, REASONING, TOOLS, SCHEMA, IMAGES),
    *(LOAD, SAMPLING, RANKS, COMPARISON, POOLS, QUESTIONS),
)


class Terms(TypedDict):
    """The service's `proof`. With None for `seconds` or `context`, there is no such limit."""

    seed: int
    seconds: int | None
    context: int | None
    concurrency: int | None
    accept: list[str]
    skip: list[str]
    floor: float | None
    questions_seconds: int | None


class Question(TypedDict):
    line: int
    question: str
    answer: str


class Offers(TypedDict):
    """What a release's flags say of its engine. `batch` is the most requests that one rank runs at once."""

    batch: int | None
    context: int | None
    most_logprobs: int | None
    tools: bool
    reasoning: bool
    given_template: bool


class Subject(TypedDict):
    """The release that is to be proved. `weights` is a digest, and `files` has one for each other file, by name."""

    model: str
    ranks: int
    checks: list[Check]
    offers: Offers
    has_own_template: bool
    takes_images: bool
    weights: str
    files: dict[str, str]


class Sample(TypedDict):
    """An answer's tokens, and at each the log-probabilities of the likeliest ones."""

    tokens: list[str]
    likeliest: list[dict[str, float]]


class Compared(TypedDict):
    """Of the questions that two runs share: how many the earlier got right, and how many are now otherwise."""

    shared: int
    right_before: int
    lost: int
    gained: int


class Score(TypedDict):
    """The true score is between `low` and `high`, with 95 % confidence. `cut_off` and `refused` count as wrong."""

    questions: int
    asked: int
    right: int
    score: float
    margin: float
    low: float
    high: float
    cut_off: int
    refused: int
    concurrency: int


class Fault(TypedDict):
    """`changed` names the settings and files that differ from the last good release's, if there is one."""

    check: str
    what: str
    changed: list[str] | None


class Summary(TypedDict):
    """By check: what it has shown, what it left out and why, and the loss that the service's `accept` allowed."""

    time: float
    seconds: float
    proved: dict[str, str]
    left_out: dict[str, str]
    accepted: dict[str, str]


Ability = Literal["chat", "end_of_turn", "reasoning", "tools", "schema", "images"]


class _OfAnEmbedder(TypedDict, total=False):
    vectors: dict[str, list[float]]


class Baseline(_OfAnEmbedder):
    """What a later release is compared with. `settings` has digests, and the keys of `samples` and `marks` are too."""

    weights: str
    settings: dict[str, str]
    noise: float
    samples: dict[str, Sample]
    abilities: list[Ability]
    marks: dict[str, bool]


class Proof(TypedDict):
    """proof.json, which is written only if there is no `fault`."""

    summary: Summary
    baseline: Baseline
    score: Score | None
    fault: Fault | None


class Brief(TypedDict):
    """brief.json, which a deployment leaves with a new release. The watchdog can then prove it too.

    `reference` is the last good release's proof, if that is on another node. `settings` has a digest of each.
    """

    terms: Terms
    settings: dict[str, str]
    questions: list[Question]
    asks_the_pair: bool
    reference: Proof | None
