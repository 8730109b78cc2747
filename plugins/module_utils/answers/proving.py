"""Putting a release's checks to each of its ranks and adapters, in the way that its task needs."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor

from ..contracts.release import EMBED, GENERATE, RERANK, TRANSCRIBE, Check, Probe, Task, task_of
from ..engine.client import Answer, Endpoint, Unproven, WrongAnswer
from ..engine.metrics import finished_by_rank
from . import retrieval, speech, text

_BURSTS = 6
_MOST_AT_ONCE = 128
_ASKERS: dict[Task, Callable[[Endpoint, str, Check, int | None], Answer]] = {
    GENERATE: text.ask,
    EMBED: retrieval.ask_embedder,
    RERANK: retrieval.ask_reranker,
    TRANSCRIBE: speech.ask,
}


def ask(endpoint: Endpoint, task: Task, model: str, check: Check, rank: int | None = None) -> Answer:
    try:
        return _ASKERS[task](endpoint, model, check, rank)
    except (LookupError, TypeError) as error:
        raise Unproven(f"the reply to a request to {task} does not have the API's fields") from error


def nudge(engine: Endpoint, probe: Probe, rank: int | None) -> None:
    """The least request that makes the model work. Any answer will do."""
    task, model = task_of(probe), probe["model"]
    if task == GENERATE:
        text.ask_for_a_token(engine, model, rank)
    elif task == EMBED:
        engine.json("/v1/embeddings", {"model": model, "input": "Monday"}, rank)
    elif task == RERANK:
        engine.json("/v1/rerank", {"model": model, "query": "Monday", "documents": ["Tuesday"]}, rank)
    else:
        speech.ask_for_a_transcript(engine, model, probe["checks"][0], rank)


def prove(endpoint: Endpoint, task: Task, model: str, checks: Sequence[Check], ranks: int) -> list[Answer]:
    """Put every check to every data-parallel rank, all at once, so that batching is tried as well."""

    def examine(rank: int, check: Check) -> Answer:
        try:
            return ask(endpoint, task, model, check, rank if ranks > 1 else None)
        except Unproven as failure:
            raise type(failure)(f"data-parallel rank {rank}: {failure}" if ranks > 1 else str(failure)) from failure

    with ThreadPoolExecutor(_MOST_AT_ONCE) as pool:
        asked = [pool.submit(examine, rank, check) for rank in range(ranks) for check in checks]
        return [answer.result() for answer in asked]


def prove_release(endpoint: Endpoint, engine: Endpoint, probe: Probe) -> list[Answer]:
    """The checks go to `endpoint`, which may be a front door. `engine` is asked only for its counters."""
    answers = _prove_every_rank(endpoint, engine, probe)
    for name, checks in probe.get("adapters", {}).items():
        try:
            answers += prove(endpoint, task_of(probe), name, checks, probe["ranks"])
            if task_of(probe) == GENERATE:
                _require_effect(endpoint, probe["model"], name)
        except Unproven as failure:
            raise type(failure)(f"the adapter {name}: {failure}") from failure
    return answers


def _require_effect(endpoint: Endpoint, model: str, adapter: str) -> None:
    """vLLM loads an adapter whose layers it does not find, and then answers as the model itself."""
    plain = text.log_probabilities(endpoint, model)
    if plain is not None and plain == text.log_probabilities(endpoint, adapter):
        raise WrongAnswer(f"it changes no probability of {model}, so it is untrained or made for another model")


def _prove_every_rank(endpoint: Endpoint, engine: Endpoint, probe: Probe) -> list[Answer]:
    """Older engines ignore the rank header, as all do for tasks other than generation. So counters must show it."""
    task, model, checks, ranks = task_of(probe), probe["model"], probe["checks"], probe["ranks"]

    def counts() -> dict[str, float]:
        return finished_by_rank(engine.metrics())

    before = counts() if ranks > 1 else {}
    answers = prove(endpoint, task, model, checks, ranks)
    if ranks == 1:
        return answers
    if len(before) < ranks:
        try:
            # An engine that heeds the header refuses a rank that it does not have.
            nudge(engine, probe, ranks)
        except Unproven:
            return answers
        raise Unproven("this engine's ranks can be told apart only by its metrics, which disable-log-stats turns off")
    servers = endpoint.each_server()
    for __ in range(_BURSTS):
        silent = sorted(rank for rank, count in counts().items() if count <= before.get(rank, 0))
        if not silent:
            return answers
        # Requests that arrive together are spread over the ranks.
        with ThreadPoolExecutor(2 * ranks) as pool:
            list(pool.map(lambda at: prove(servers[at % len(servers)], task, model, checks, 1), range(2 * ranks)))
    raise Unproven(f"no request reaches data-parallel rank {', '.join(silent)}")
