"""An evaluation's result, as `--json` prints it and `--save` stores it."""

import json
from pathlib import Path
from typing import TypedDict, cast

from ansible_collections.rackrail.vllm.plugins.module_utils.contracts.proof import Compared, Fault, Score, Summary
from ansible_collections.rackrail.vllm.plugins.module_utils.proof.scoring import Mark
from rackrail.errors import InputError

FORMAT = 1


class ReplicaProof(Summary):
    """Prefill and decode are proved together, under the service's name."""

    name: str
    release: int
    fault: Fault | None


class Scored(Score):
    """`marks` has each question that was asked, with its reply."""

    file: str
    floor: float | None
    max_tokens: int
    compared: Compared | None
    marks: list[Mark]


class Evaluation(TypedDict):
    """It is `ok` if there are no `failures`."""

    format: int
    ok: bool
    service: str
    model: str
    time: str
    seed: int
    proofs: list[ReplicaProof]
    questions: Scored | None
    failures: list[str]


def read_saved_marks(file: Path) -> list[Mark]:
    try:
        saved = json.loads(file.read_text("utf-8-sig"))
        if saved["format"] > FORMAT:
            raise InputError(f"{file} has format {saved['format']}, from a newer Rackrail. Upgrade Rackrail.")
        marks = [{key: mark[key] for key in Mark.__annotations__} for mark in saved["questions"]["marks"]]
    except (OSError, ValueError, LookupError, TypeError) as error:
        why = error.strerror if isinstance(error, OSError) else "it is cut off, or is not a saved score"
        fix = "Name a file that `rackrail evaluate --questions FILE --save` has written."
        raise InputError(f"Cannot read a score from {file}: {why}. {fix}") from error
    return cast("list[Mark]", marks)
