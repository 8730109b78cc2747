"""Evaluating a live service from this machine, through an SSH tunnel to its front door."""

import dataclasses
import math
import random
from collections.abc import Callable, Iterator, Sequence
from datetime import UTC, datetime
from functools import partial
from pathlib import Path

from ansible_collections.rackrail.vllm.plugins.module_utils.contracts.proof import (
    SAMPLING,
    Brief,
    Proof,
    Question,
    Terms,
)
from ansible_collections.rackrail.vllm.plugins.module_utils.contracts.release import GENERATE
from ansible_collections.rackrail.vllm.plugins.module_utils.engine.client import Endpoint, Unproven
from ansible_collections.rackrail.vllm.plugins.module_utils.engine.completions import Engine
from ansible_collections.rackrail.vllm.plugins.module_utils.proof import scoring
from ansible_collections.rackrail.vllm.plugins.module_utils.proof.findings import Failed
from ansible_collections.rackrail.vllm.plugins.module_utils.proof.other_tasks import TaskProof
from ansible_collections.rackrail.vllm.plugins.module_utils.proof.running import (
    ASSUMED_CONTEXT,
    DeepProof,
    Reference,
    allow_many_sockets,
    usual_concurrency,
)
from ansible_collections.rackrail.vllm.plugins.module_utils.service.proofs import REPLY_SECONDS, Described
from ansible_collections.rackrail.vllm.plugins.plugin_utils.base.problems import Refusal
from ansible_collections.rackrail.vllm.plugins.plugin_utils.contracts.status import ServiceStatus
from ansible_collections.rackrail.vllm.plugins.plugin_utils.settings.proof import MOST_AT_ONCE, ProofSettings
from ansible_collections.rackrail.vllm.plugins.plugin_utils.settings.questions import read_questions
from rackrail.arguments import StrPath
from rackrail.chat import read_key
from rackrail.cluster import Cluster
from rackrail.errors import ClusterError, InputError
from rackrail.evaluate.record import FORMAT, Evaluation, ReplicaProof, Scored, read_saved_marks
from rackrail.tunnel import Tunnel
from rackrail.tunnel_targets import door_target


def run_evaluation(
    cluster: Cluster,
    service: str | None = None,
    *,
    questions: StrPath | None = None,
    floor: float | None = None,
    sample: int | None = None,
    concurrency: int | None = None,
    max_tokens: int | None = None,
    compare: StrPath | None = None,
    proof: bool = True,
    context: int | None = None,
    seed: int | None = None,
    on_progress: Callable[[str], None] = lambda __: None,
) -> Evaluation:
    """Without `questions`, it takes the file and the floor of the service's `proof`, if that names any."""
    if concurrency is not None and not 1 <= concurrency <= MOST_AT_ONCE:
        raise InputError(f"A concurrency is a number from 1 to {MOST_AT_ONCE}.")
    if floor is not None and not 0 <= floor <= 1:
        raise InputError(f"The floor is a fraction from 0 to 1, such as 0.9, not {floor:g}.")
    asked, before = _read(questions), read_saved_marks(Path(compare)) if compare else None
    name, status = cluster.answering(service, whole=True)
    if status["task"] != GENERATE and (questions or compare or floor is not None or sample or max_tokens or not proof):
        fix = "Leave out the options for questions to run only the built-in tests for that task."
        raise InputError(f"The task of {name} is {status['task']}, so it answers no questions. {fix}")
    inventory_terms, inventory_file, releases = cluster.described(name, status)
    terms: Terms = {**(inventory_terms or ProofSettings().terms()), "seconds": None, "context": context}
    terms["seed"] = terms["seed"] if seed is None else seed
    if not questions and status["task"] == GENERATE:
        questions, asked, floor = inventory_file, _read(inventory_file), terms["floor"] if floor is None else floor
    if not asked and (floor is not None or sample or max_tokens or compare or not proof):
        raise InputError("These options are for a file of questions. Name one with --questions.")
    if before is not None and set(map(scoring.key_of, before)).isdisjoint(map(scoring.key_of, asked)):
        raise InputError(
            f"{compare} has none of the questions in {questions}, with their answers. "
            "Give the file that it was scored on."
        )
    drawn = _sample(asked, sample, terms["seed"])
    if before is not None and set(map(scoring.key_of, before)).isdisjoint(map(scoring.key_of, drawn)):
        raise InputError(
            f"{compare} has none of the {len(drawn)} questions that were drawn. "
            "Give the --sample and --seed that it was scored with, or leave out --sample."
        )

    allow_many_sockets()
    scored, failures = None, list[str]()
    with Tunnel(door_target(status, cluster.access().logins), 0) as tunnel:
        door = Endpoint(
            "127.0.0.1", tunnel.info["local_port"], read_key(status), REPLY_SECONDS, None, releases[0]["certificate"]
        )
        engine = Engine(door, status["model"])
        try:
            proofs = list(_prove(door, name, status, releases, terms, concurrency, on_progress)) if proof else []
            if asked:
                at_once = concurrency or usual_concurrency(releases[-1]["subject"]) * releases[-1]["subject"]["ranks"]
                limit = max_tokens or scoring.answer_tokens(
                    engine.endpoint.context() or releases[-1]["subject"]["offers"]["context"] or ASSUMED_CONTEXT
                )
                marks = _ask(engine, drawn, at_once, limit, on_progress)
                changes = scoring.compared(*map(scoring.marks_by_question, (marks, before))) if before else None
                scored = Scored(
                    **scoring.score_of(marks, len(asked), at_once),
                    file=str(questions),
                    floor=floor,
                    max_tokens=limit,
                    compared=changes,
                    marks=marks,
                )
        except Unproven as failure:
            raise ClusterError(
                f"{name} failed while it was evaluated: {failure}.\n  `rackrail doctor` looks for the cause."
            ) from failure
        finally:
            engine.over.set()
    failures += (
        f"{one['name']} fails the check `{fault['check']}`: {fault['what']}."
        for one in proofs
        if (fault := one["fault"])
    )
    failures += _shortfalls(name, scored) if scored else ()
    return {
        "format": FORMAT,
        "ok": not failures,
        "service": name,
        "model": status["model"],
        "time": datetime.now(UTC).isoformat(timespec="seconds"),
        "seed": terms["seed"],
        "proofs": proofs,
        "questions": scored,
        "failures": failures,
    }


def _read(file: StrPath | None) -> list[Question]:
    try:
        return read_questions(Path(file)) if file else []
    except Refusal as refused:
        raise InputError(str(refused)) from None


def _prove(
    door: Endpoint,
    service: str,
    status: ServiceStatus,
    releases: Sequence[Described],
    terms: Terms,
    concurrency: int | None,
    on_progress: Callable[[str], None],
) -> Iterator[ReplicaProof]:
    """Each replica in turn, against its own proof. A router chooses among pools, so those are proved as one."""
    named = [(replica["name"], release) for replica, release in zip(status["replicas"], releases, strict=True)]
    for name, release in named if releases[-1]["engine"] else [(service, releases[-1])]:
        subject, stored = release["subject"].copy(), release["proof"]
        subject["ranks"] = subject["ranks"] if release["engine"] else 1
        on_a_rank = math.ceil(concurrency / subject["ranks"]) if concurrency else terms["concurrency"]
        servers, task = tuple(release["servers"]), status["task"] or GENERATE
        too_risky = _risky_checks(stored) if task == GENERATE else {}
        brief = Brief(
            terms={**terms, "concurrency": on_a_rank, "skip": [*terms["skip"], *too_risky]},
            settings=stored["baseline"]["settings"] if stored else {},
            questions=[],
            asks_the_pair=False,
            reference=None,
        )
        on_progress(f"Proving {name} ...")
        reference = Reference(stored, "its proof at deployment") if stored else None
        endpoint = dataclasses.replace(
            door, engine=release["engine"], servers=servers, ranks_each=release["ranks_each"]
        )
        prover = DeepProof if task == GENERATE else partial(TaskProof, task=task)
        found = prover(endpoint, subject, brief, reference).run()
        fault = found["fault"]
        yield {
            **found["summary"],
            "left_out": {**found["summary"]["left_out"], **too_risky},
            "name": name,
            "release": release["number"],
            "fault": fault and {**fault, "changed": None},
        }


def _risky_checks(stored: Proof | None) -> dict[str, str]:
    """What a release that has clients is not asked, and why."""
    if stored and SAMPLING in stored["summary"]["proved"]:
        return {}
    return {SAMPLING: "this release was not deployed with this check, and a faulty sampler can crash the engine"}


def _sample(questions: Sequence[Question], count: int | None, seed: int) -> Sequence[Question]:
    return random.Random(seed).sample(questions, count) if count and count < len(questions) else questions


def _ask(
    engine: Engine, questions: Sequence[Question], concurrency: int, max_tokens: int, on_progress: Callable[[str], None]
) -> list[scoring.Mark]:
    done: list[bool] = []

    def count(mark: scoring.Mark) -> None:
        done.append(mark["right"])
        if len(done) % max(len(questions) // 10, 10) == 0:
            on_progress(f"{len(done):,} of {len(questions):,} answered, {sum(done):,} right")

    on_progress(f"Asking {len(questions):,} questions, {min(concurrency, len(questions))} at once ...")
    options = {"concurrency": concurrency, "max_tokens": max_tokens, "seed": 0}
    marks = scoring.ask_questions(engine, questions, seconds=math.inf, on_mark=count, **options)
    if all(mark["refused"] for mark in marks):
        raise InputError(f"Every question was refused: {marks[0]['reply']}\n  Shorten them, or lower --max-tokens.")
    return marks


def _shortfalls(service: str, scored: Scored) -> Iterator[str]:
    requirements = [partial(scoring.require_floor, scored, scored["floor"])]
    if scored["compared"]:
        requirements.append(partial(scoring.require_no_worse, scored["compared"], "the saved result"))
    for require in requirements:
        try:
            require()
        except Failed as failure:
            yield f"{service}: {failure.what}."
