"""What a search finds, and the file of trials from which an interrupted one goes on."""

import json
from pathlib import Path
from typing import Any, TypedDict

from ansible_collections.rackrail.vllm.plugins.module_utils.base.system import replacing
from ansible_collections.rackrail.vllm.plugins.module_utils.contracts.release import Task
from ansible_collections.rackrail.vllm.plugins.plugin_utils.contracts.plan import LayoutPlan
from rackrail.errors import InputError
from rackrail.tune.search import Change

FORMAT = 1


class Trial(TypedDict):
    """`rates` are sustained, in the unit of the task. A trial with a `failure` cannot win, whatever its rates."""

    change: Change
    rates: list[float]
    failure: str | None
    meets_target: bool
    start_seconds: float
    run_seconds: float


class TunedSettings(TypedDict, total=False):
    layout: LayoutPlan
    replicas: int
    args: dict[str, Any]


class Tuning(TypedDict):
    """`settings` are for the service in the inventory, and None unless they were faster in every confirming run."""

    service: str
    task: Task
    settings: TunedSettings | None
    gain: float | None
    noise: float | None
    is_complete: bool
    trials: list[Trial]
    confirmation: list[Trial]
    file: str


def read_trials(file: Path) -> list[Trial]:
    """Failed trials at the end are dropped and tried again: whatever interrupted the search may have failed them."""
    try:
        saved = json.loads(file.read_text())
        if saved["format"] > FORMAT:
            raise InputError(f"{file} has format {saved['format']}, from a newer Rackrail. Upgrade Rackrail.")
        trials: list[Trial] = saved["trials"]
        if any(Trial.__required_keys__ - trial.keys() for trial in trials):
            raise ValueError("a trial is incomplete")
    except FileNotFoundError:
        return []
    except (OSError, ValueError, KeyError, TypeError, AttributeError) as error:
        raise InputError(f"Cannot resume from {file} ({error}). Move it away to start over.") from None
    while trials and trials[-1]["failure"]:
        trials.pop()
    return trials


def write_trials(file: Path, trials: list[Trial]) -> None:
    try:
        with replacing(file) as draft:
            draft.write_text(json.dumps({"format": FORMAT, "trials": trials}, indent=2) + "\n")
    except OSError as error:
        raise InputError(f"Cannot write {file}: {error.strerror}. Name a folder that exists.") from None
