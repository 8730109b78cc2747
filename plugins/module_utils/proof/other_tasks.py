"""The deep proof of a model that embeds, reranks or transcribes: long inputs, load, and the last release's vectors."""

from __future__ import annotations

import itertools
import time
from dataclasses import dataclass
from functools import partial

from ..answers import retrieval
from ..answers.proving import ask
from ..base.system import digest
from ..base.threads import side_by_side
from ..contracts import proof as checks
from ..contracts.proof import Baseline, Fault, Proof
from ..contracts.release import EMBED, TRANSCRIBE, Check, Task
from ..engine.client import WrongAnswer
from .findings import Failed, LeftOut
from .running import DeepProof, allow_many_sockets, usual_concurrency

_MOST_AT_ONCE = 32
_LONGEST_INPUT = 8192
# 16-bit arithmetic moves a vector by about 0.0001, and FP8 weights by about 0.005.
_SAME_DIRECTION = 0.98


@dataclass
class TaskProof(DeepProof):
    task: Task = EMBED

    def run(self) -> Proof:
        began, fault = time.monotonic(), None
        allow_many_sockets()
        vectors = self._vectors() if self.task == EMBED else {}
        try:
            if self.task != TRANSCRIBE:
                self._check(checks.LONG_INPUT, self._long_input)
            self._check(checks.LOAD, partial(self._load, vectors))
            if self.reference and vectors:
                self._check(checks.COMPARISON, partial(self._compare_vectors, vectors))
        except Failed as failure:
            fault = Fault(check=failure.check, what=failure.what, changed=self._changed)
        self._summary["left_out"].update(dict.fromkeys(self._terms["skip"], "`skip` names it"))
        self._summary["seconds"] = round(time.monotonic() - began, 1)
        baseline: Baseline = {
            "weights": self.subject["weights"],
            "settings": self._settings,
            "noise": 0,
            "samples": {},
            "abilities": [],
            "marks": {},
            "vectors": vectors,
        }
        return {"summary": self._summary, "baseline": baseline, "score": None, "fault": fault}

    def _vectors(self) -> dict[str, list[float]]:
        """Of each query, embedded alone."""
        queries = [str(check["prompt"]) for check in self.subject["checks"]]
        return {digest(query): list(self._embedded([query])[0]) for query in queries}

    def _embedded(self, texts: list[str]) -> list[retrieval.Vector]:
        return retrieval.embeddings(self.endpoint, self.subject["model"], texts)

    def _ask(self, name: str, check: Check) -> None:
        try:
            ask(self.endpoint, self.task, self.subject["model"], check)
        except WrongAnswer as wrong:
            raise Failed(name, str(wrong)) from wrong

    def _long_input(self) -> str:
        """Each document is repeated. With no tokenizer here, it takes two bytes for a token, and leaves room."""
        served = self.endpoint.context()
        if not served:
            raise LeftOut("the engine does not report its context length")
        size = min(served, self._terms["context"] or _LONGEST_INPUT) * 3 // 2

        def repeated(document: str) -> str:
            return " ".join([document] * max(size // (len(document.encode()) + 1), 1))

        check = self.subject["checks"][0]
        right, others = repeated(check["expect"][0]), list(map(repeated, check["others"]))
        self._ask(checks.LONG_INPUT, {**check, "expect": [right], "others": others})
        return f"documents of {len(right.split()):,} words"

    def _load(self, alone: dict[str, list[float]]) -> str:
        """A vector must not depend on what else is in its batch, as it does if padding leaks into it."""
        each_rank = self._terms["concurrency"] or min(usual_concurrency(self.subject), _MOST_AT_ONCE)
        count = each_rank * self.subject["ranks"]

        def one_client(check: Check) -> None:
            self._ask(checks.LOAD, check)
            if alone:
                query = str(check["prompt"])
                in_a_batch = self._embedded([*check["others"], query])[-1]
                if (alike := retrieval.cosine(in_a_batch, alone[digest(query)])) < _SAME_DIRECTION:
                    what = f"the embeddings of {query[:80]!r} alone and in a batch have a cosine of only {alike:.3f}"
                    raise Failed(checks.LOAD, what)

        side_by_side(one_client, itertools.islice(itertools.cycle(self.subject["checks"]), count))
        return f"{count} requests at once"

    def _compare_vectors(self, vectors: dict[str, list[float]]) -> str:
        """Clients keep the vectors that they got, and go on comparing new ones with those."""
        if not self._before:
            raise LeftOut("the last good release has other weights, so stored embeddings must be made again")
        pairs = [(old, vectors[key]) for key, old in self._before.get("vectors", {}).items() if key in vectors]
        if not pairs:
            raise LeftOut("the last good release embedded other texts")
        for old, new in pairs:
            alike = retrieval.cosine(old, new) if len(old) == len(new) else 0
            if alike < _SAME_DIRECTION:
                raise Failed(
                    checks.COMPARISON,
                    f"an embedding has a cosine of only {alike:.3f} with the last good release's, "
                    "so those that clients have stored would no longer match",
                )
        return f"{len(pairs)} embeddings as before"
