"""A search on the real cluster, within a budget, and a second measurement of what it finds."""

import contextlib
import os
import time
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypedDict

from ansible_collections.rackrail.vllm.plugins.module_utils.base.system import digest
from ansible_collections.rackrail.vllm.plugins.plugin_utils.base.argv import long_name
from ansible_collections.rackrail.vllm.plugins.plugin_utils.engines.vllm.flags import SHORT_NAMES
from rackrail.bench import figures
from rackrail.bench.figures import Point
from rackrail.bench.running import Session, shape_of
from rackrail.errors import ClusterError, InputError, RackrailError
from rackrail.tune import record, words
from rackrail.tune.record import Trial
from rackrail.tune.search import NO_CHANGE, Change, Search, Space, gain_and_noise, is_faster

if TYPE_CHECKING:
    from rackrail.cluster import Cluster

# The first run on a new engine warms it up, and is not counted.
_SCREENING_RUNS, _CONFIRMING_RUNS = 2, 4


class Tuning(TypedDict):
    """`settings` are for the service in the inventory, and None unless they were faster in every confirming run."""

    service: str
    settings: dict[str, Any] | None
    gain: float | None
    noise: float | None
    is_complete: bool
    trials: list[Trial]
    confirmation: list[Trial]
    file: str


class _OutOfTime(Exception):
    pass


class Trials:
    """Runs each trial once, and keeps back the time that the confirmation needs."""

    def __init__(
        self,
        start: Callable[[Change], None],
        measure: Callable[[], Callable[[], Point]],
        target: Mapping[str, float],
        tell: Callable[[str], None],
        clock: Callable[[], float] = time.monotonic,
    ) -> None:
        self._start, self._measure, self._target, self._tell, self._clock = start, measure, target, tell, clock

    def tune(self, name: str, space: Space, file: Path, seconds: float) -> Tuning:
        deadline, trials = self._clock() + seconds, record.read_trials(file)
        record.write_trials(file, trials)
        if trials:
            self._tell(f"Going on from the {len(trials)} trials in {file}.")

        def rate(change: Change) -> float:
            if not (found := next((own for own in trials if own["change"] == change), None)):
                if trials and self._clock() + _seconds_to_finish(trials) > deadline:
                    raise _OutOfTime
                trials.append(found := self._trial(change, _SCREENING_RUNS))
                record.write_trials(file, trials)
            return 0 if found["failure"] else max(found["rates"])

        search, is_complete = Search(space, rate), True
        try:
            search.run()
        except _OutOfTime:
            is_complete = False
        # The best of several noisy trials is too high, so both sides are measured anew.
        sides = () if search.best == NO_CHANGE else (search.best, NO_CHANGE)
        confirmation = [self._trial(change, _CONFIRMING_RUNS) for change in sides]
        winner, baseline = [[] if own["failure"] else own["rates"] for own in confirmation] or ([], [])
        gain, noise = gain_and_noise(winner, baseline) if winner else (None, None)
        return {
            "service": name,
            "settings": {key: own for key, own in search.best.items() if own} if is_faster(winner, baseline) else None,
            "gain": gain,
            "noise": noise,
            "is_complete": is_complete,
            "trials": trials,
            "confirmation": confirmation,
            "file": str(file),
        }

    def _trial(self, change: Change, runs: int) -> Trial:
        self._tell(f"Trying {words.change(change)} ...")
        began, points, failure, ready = self._clock(), list[Point](), None, None
        try:
            self._start(change)
            measure, ready = self._measure(), self._clock()
            while len(points) < runs and not failure:
                points.append(point := measure())
                if point["failed"]:
                    failure = f"{point['failed']} of {point['prompts']} requests failed: {'; '.join(point['errors'])}"
        except RackrailError as error:
            failure = str(error)
        if failure and change == NO_CHANGE:
            raise ClusterError(f"The inventory's own settings fail, so there is nothing to compare with.\n{failure}")
        meets_target = not failure and all(figures.meets(own, self._target) for own in points[1:])
        if not (failure or change == NO_CHANGE or meets_target):
            failure = "it misses the latency target"
        trial: Trial = {
            "change": change,
            "rates": [own["sustained"] for own in points[1:]],
            "failure": failure,
            "meets_target": meets_target,
            "start_seconds": round((ready or self._clock()) - began, 1),
            "run_seconds": round((self._clock() - ready) / len(points), 1) if ready and points else 0,
        }
        self._tell(f"  {words.outcome(trial)}")
        return trial


def _seconds_to_finish(trials: Sequence[Trial]) -> float:
    """One more trial, and the confirmation, whose second start is the way back."""
    start, run = max(own["start_seconds"] for own in trials), max(own["run_seconds"] for own in trials)
    return 3 * start + (_SCREENING_RUNS + 2 * _CONFIRMING_RUNS) * run


def run_tune(
    cluster: "Cluster",
    service: str | None = None,
    *,
    minutes: float = 120,
    preset: str | None = None,
    concurrency: int | None = None,
    input_tokens: int | None = None,
    output_tokens: int | None = None,
    prompts: int | None = None,
    ttft_ms: float | None = None,
    tpot_ms: float | None = None,
    flags: Mapping[str, Sequence[Any]] | None = None,
    layouts: bool = True,
    folder: str | os.PathLike[str] = ".",
    may_interrupt: Callable[[str], bool] = lambda _: False,
    on_progress: Callable[[str], None] = lambda _: None,
) -> Tuning:
    """`may_interrupt` is asked if the service is running. However this ends, the service is put back as it was."""
    shape = shape_of(preset, input_tokens=input_tokens, output_tokens=output_tokens, prompts=prompts)
    # The same prompts again would come from the prefix cache.
    shape.pop("seed", None)
    at_once = concurrency or max(shape["concurrency"])
    flags = {long_name(flag, SHORT_NAMES): values for flag, values in (flags or {}).items()}
    target = {name: limit for name, limit in (("ttft_ms", ttft_ms), ("tpot_ms", tpot_ms)) if limit}
    stage = cluster.stage(service)
    plan, found = stage.plan()
    if flags:
        stage.plan({"layout": None, "args": {flag: values[0] for flag, values in flags.items()}})
    if stage.is_live and not may_interrupt(stage.name):
        raise InputError(f"{stage.name} is running, and each trial restarts it. Nothing was changed. --yes allows it.")
    if stage.is_live and found["is_left_over"]:
        on_progress("Ending a trial that was left running ...")
        stage.restore()
        plan, found = stage.plan()
    stage.require_deployed(plan, found)

    planned = plan["services"][stage.name]
    others = [own for own in found["layouts"] if own != planned["layout"]] if layouts else []
    space = Space(
        planned["layout"], found["args"], others, flags, len(planned["replicas"]), at_once, shape["input_tokens"]
    )
    subject = digest([planned["replicas"], planned["engine"], shape, at_once, target])
    file, logins = Path(folder, f"tune-{stage.name}-{subject[:8]}.json"), cluster.access().logins

    def measure() -> Callable[[], Point]:
        session = Session(*cluster.answering(stage.name, whole=True), logins)
        return lambda: session.measure(figures.load_of(shape, at_once, 0))

    try:
        return Trials(stage.start, measure, target, on_progress).tune(stage.name, space, file, minutes * 60)
    finally:
        # The terminal or the pipe may be gone.
        with contextlib.suppress(OSError):
            on_progress(f"Putting {stage.name} back as it was ...")
        stage.restore()
