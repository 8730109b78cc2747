"""A service's `proof`: what each new release must show before it gets clients."""

from dataclasses import dataclass
from typing import Any

from ...module_utils.contracts.proof import CHECKS, QUESTIONS, Terms
from ..base import parsers
from ..base.parsers import read_settings, setting
from ..base.problems import refusal
from ..base.text_rows import JSON_SUFFIXES, TABLE_SUFFIXES

MOST_AT_ONCE = 4096


@dataclass(frozen=True)
class ProofSettings:
    seconds: int = setting(parsers.integer(5, 86400), 180)
    """The [time budget](#time) for each replica, in seconds."""
    context: int = setting(parsers.integer(128, 2**24), 32768)
    """The longest prompt to test, in tokens. It applies only if the service's context is longer."""
    concurrency: int | None = setting(parsers.integer(2, MOST_AT_ONCE))
    """Concurrent requests on each data-parallel rank. Default: `max-num-seqs`, up to 128 per rank and 512 in total."""
    seed: int = setting(parsers.integer(0, 2**32), 0)
    """The seed from which the prompts are generated. Two releases are compared only if they used the same seed."""
    accept: tuple[str, ...] = setting(parsers.list_of(parsers.text), ())
    """Settings whose change is allowed to [reduce accuracy](#accepting-a-trade). Use the names that the failure message
    lists."""
    skip: tuple[str, ...] = setting(
        parsers.list_of(parsers.one_of(*(name for name in CHECKS if name != QUESTIONS))), ()
    )
    """The [checks](#the-checks) to skip."""
    questions: str | None = setting(parsers.text)
    """A file of [your own questions](#your-own-questions) on the controller, as a path relative to the inventory."""
    floor: float | None = setting(parsers.number(0, 1))
    """The fraction of your questions that must be answered correctly, such as 0.9."""
    questions_seconds: int = setting(parsers.integer(1, 86400), 900)
    """The time budget for your questions, in seconds. No new question is sent after that."""

    def terms(self) -> Terms:
        return {
            "seed": self.seed,
            "seconds": self.seconds,
            "context": self.context,
            "concurrency": self.concurrency,
            "accept": list(map(str, self.accept)),
            "skip": list(self.skip),
            "floor": self.floor,
            "questions_seconds": self.questions_seconds if self.questions else None,
        }


def read_proof(raw: Any) -> ProofSettings | None:
    if isinstance(raw, str) and raw.lower().endswith((*JSON_SUFFIXES, *TABLE_SUFFIXES)):
        raise refusal("this takes settings, not a file", f"Write `proof: {{questions: {raw}}}`.")
    if isinstance(raw, bool) or (isinstance(raw, str) and not raw.lstrip().startswith("{")):
        return ProofSettings() if parsers.boolean(raw) else None
    proof = read_settings(ProofSettings, raw)
    if proof.floor is not None and not proof.questions:
        raise refusal("this has no effect without `questions`", "Name a file of questions, or leave it out.", "floor")
    if check := next((name for name in proof.accept if name in CHECKS), None):
        raise refusal(
            f"{check} is a check, not a setting", "Name the setting whose effect you accept, or use `skip`.", "accept"
        )
    return proof
