"""Known searches for embedding and reranking models: the text that answers a query must rank above the others."""

from __future__ import annotations

import math
from collections.abc import Sequence

from ..contracts.release import Check
from ..engine.client import Answer, Endpoint, WrongAnswer

Vector = Sequence[float]


def embeddings(endpoint: Endpoint, model: str, texts: Sequence[str], rank: int | None = None) -> list[Vector]:
    data = endpoint.json("/v1/embeddings", {"model": model, "input": list(texts)}, rank)["data"]
    by_index = {entry["index"]: entry["embedding"] for entry in data}
    vectors: list[Vector] = [by_index[index] for index in range(len(texts))]
    if not all(any(vector) and all(map(_is_number, vector)) for vector in vectors):
        raise WrongAnswer("wrong answer: an embedding is all zeros, or is not made of finite numbers")
    return vectors


def cosine(one: Vector, other: Vector) -> float:
    return sum(a * b for a, b in zip(one, other)) / (math.hypot(*one) * math.hypot(*other))


def ask_embedder(endpoint: Endpoint, model: str, check: Check, rank: int | None) -> Answer:
    query, *documents = embeddings(endpoint, model, [str(check["prompt"]), *_documents(check)], rank)
    return _judged(check, [cosine(query, document) for document in documents], rank)


def ask_reranker(endpoint: Endpoint, model: str, check: Check, rank: int | None) -> Answer:
    documents = _documents(check)
    results = endpoint.json("/v1/rerank", {"model": model, "query": check["prompt"], "documents": documents}, rank)
    by_index = {result["index"]: result["relevance_score"] for result in results["results"]}
    scores = [by_index[index] for index in range(len(documents))]
    if not all(map(_is_number, scores)):
        raise WrongAnswer("wrong answer: a score is not a finite number")
    return _judged(check, scores, rank)


def _is_number(value: object) -> bool:
    """JSON has no NaN, so an engine may send null for one."""
    return isinstance(value, (int, float)) and math.isfinite(value)


def _documents(check: Check) -> list[str]:
    """The right one comes last."""
    return [*check["others"], check["expect"][0]]


def _judged(check: Check, scores: Sequence[float], rank: int | None) -> Answer:
    query, right = str(check["prompt"]), check["expect"][0]
    best_wrong, wrong = max(zip(scores, check["others"]))
    if scores[-1] <= best_wrong:
        raise WrongAnswer(
            f"wrong answer: for {query[:80]!r}, {right[:80]!r} scores {scores[-1]:.3g}, "
            f"which is not above the {best_wrong:.3g} of {wrong[:80]!r}"
        )
    return {"rank": rank or 0, "asked": query, "answer": right}
