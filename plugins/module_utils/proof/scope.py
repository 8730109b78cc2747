"""How much a proof asks of an engine."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import dataclass

from .chat import Talker


@dataclass(frozen=True)
class Scope:
    """`concurrency` and `batch` are for each rank.

    Without `is_context_known`, a refusal marks the context's end. The long answer has at least `answer_tokens`.
    """

    seed: int
    context: int
    is_context_known: bool
    answer_tokens: int
    most_answer_tokens: int
    concurrency: int
    batch: int
    skip: Collection[str]
    talker: Talker
