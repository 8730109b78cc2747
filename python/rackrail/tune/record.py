"""The trials so far, in a file from which an interrupted search goes on."""

import json
from pathlib import Path
from typing import TypedDict

from rackrail.errors import InputError
from rackrail.tune.search import Change

FORMAT = 1


class Trial(TypedDict):
    """`rates` are sustained output tokens a second. A trial with a `failure` is out, whatever they are."""

    change: Change
    rates: list[float]
    failure: str | None
    meets_target: bool
    start_seconds: float
    run_seconds: float


def read_trials(file: Path) -> list[Trial]:
    """Less any failures at the end, which may have come of whatever ended that search."""
    try:
        saved = json.loads(file.read_text())
        if saved["format"] > FORMAT:
            raise InputError(f"{file} has format {saved['format']}, from a newer Rackrail. Upgrade Rackrail.")
        trials: list[Trial] = saved["trials"]
        if any(Trial.__required_keys__ - own.keys() for own in trials):
            raise ValueError("a trial is incomplete")
    except FileNotFoundError:
        return []
    except (OSError, ValueError, KeyError, TypeError, AttributeError) as error:
        raise InputError(f"Cannot go on from {file} ({error}). Move it away to begin anew.") from None
    while trials and trials[-1]["failure"]:
        trials.pop()
    return trials


def write_trials(file: Path, trials: list[Trial]) -> None:
    draft = file.with_name(f".{file.name}.new")
    try:
        draft.write_text(json.dumps({"format": FORMAT, "trials": trials}, indent=2) + "\n")
        draft.replace(file)
    except OSError as error:
        raise InputError(f"Cannot write {file}: {error.strerror}. Name a folder that exists.") from None
