"""A search on the real cluster, within a budget, and a second measurement of what it finds."""

import contextlib
import os
import time
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, cast

from ansible_collections.rackrail.vllm.plugins.module_utils.base.system import digest
from ansible_collections.rackrail.vllm.plugins.module_utils.contracts.release import Task
from ansible_collections.rackrail.vllm.plugins.plugin_utils.base.argv import long_name
from ansible_collections.rackrail.vllm.plugins.plugin_utils.engines.vllm.flags import SHORT_NAMES
from rackrail.bench import figures, loads
from rackrail.bench.figures import Point
from rackrail.bench.running import Session
from rackrail.cluster import Cluster
from rackrail.errors import ClusterError, InputError, RackrailError
from rackrail.tune import record, words
from rackrail.tune.record import Trial, TunedSettings, Tuning
from rackrail.tune.search import NO_CHANGE, Change, Search, Space, gain_and_noise, is_close, is_faster

# The first run on a new engine warms it up, and is not counted.
_SCREENING_RUNS, _CONFIRMING_RUNS = 2, 4


class _OutOfTime(Exception):
    pass


class Trials:
    """Runs each trial once, and keeps back the time that the confirmation needs."""

    def __init__(
        self,
        task: Task,
        start: Callable[[Change], None],
        measure: Callable[[], Callable[[], Point]],
        target: Mapping[str, float],
        report: Callable[[str], None],
        clock: Callable[[], float] = time.monotonic,
    ) -> None:
        self._task = task
        self._start, self._measure, self._target, self._report, self._clock = start, measure, target, report, clock

    def tune(self, name: str, space: Space, file: Path, seconds: float) -> Tuning:
        deadline, trials = self._clock() + seconds, record.read_trials(file)
        record.write_trials(file, trials)
        if trials:
            self._report(f"Resuming from the {len(trials)} trials in {file}.")

        def rate(change: Change) -> float:
            if not (found := next((trial for trial in trials if trial["change"] == change), None)):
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
        # The best of several noisy trials overstates its rate, so the winner and the baseline are measured again.
        sides = () if search.best == NO_CHANGE else (search.best, NO_CHANGE)
        confirmation = [self._trial(change, _CONFIRMING_RUNS) for change in sides]
        is_settled = not is_close(*_rates(confirmation))
        if not is_settled and self._clock() + sum(map(_seconds_of, confirmation)) <= deadline:
            confirmation += [self._trial(change, _CONFIRMING_RUNS) for change in sides]
            is_settled = True
        winner, baseline = _rates(confirmation)
        gain, noise = gain_and_noise(winner, baseline) if winner else (None, None)
        settings = cast("TunedSettings", {key: value for key, value in search.best.items() if value})
        if "layout" in settings and space.fills_hosts:
            # A layout alone means one replica.
            settings["replicas"] = space.replicas
        return {
            "service": name,
            "task": self._task,
            "settings": settings if is_settled and is_faster(winner, baseline) else None,
            "gain": gain,
            "noise": noise,
            "is_complete": is_complete and is_settled,
            "trials": trials,
            "confirmation": confirmation,
            "file": str(file),
        }

    def _trial(self, change: Change, runs: int) -> Trial:
        self._report(f"Trying {words.change(change)} ...")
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
        meets_target = not failure and all(figures.meets(point, self._target) for point in points[1:])
        if not (failure or change == NO_CHANGE or meets_target):
            failure = "it misses the latency target"
        trial: Trial = {
            "change": change,
            "rates": [point["sustained"] for point in points[1:]],
            "failure": failure,
            "meets_target": meets_target,
            "start_seconds": round((ready or self._clock()) - began, 1),
            "run_seconds": round((self._clock() - ready) / len(points), 1) if ready and points else 0,
        }
        self._report(f"  {words.outcome(trial, self._task)}")
        return trial


def _rates(confirmation: Sequence[Trial]) -> tuple[list[float], list[float]]:
    """Of the winner and of the baseline, which take turns. Neither has any if a trial failed."""
    if any(trial["failure"] for trial in confirmation):
        return [], []
    winner, baseline = ([rate for trial in confirmation[side::2] for rate in trial["rates"]] for side in (0, 1))
    return winner, baseline


def _seconds_of(trial: Trial) -> float:
    return trial["start_seconds"] + _CONFIRMING_RUNS * trial["run_seconds"]


def _seconds_to_finish(trials: Sequence[Trial]) -> float:
    """The time for one more trial and the confirmation. Its second start is the one that restores the service."""
    start, run = max(trial["start_seconds"] for trial in trials), max(trial["run_seconds"] for trial in trials)
    return 3 * start + (_SCREENING_RUNS + 2 * _CONFIRMING_RUNS) * run


def run_tune(
    cluster: Cluster,
    service: str | None = None,
    *,
    minutes: float = 120,
    preset: str | None = None,
    concurrency: int | None = None,
    input_tokens: int | None = None,
    output_tokens: int | None = None,
    batch: int | None = None,
    prompts: int | None = None,
    ttft_ms: float | None = None,
    tpot_ms: float | None = None,
    latency_ms: float | None = None,
    flags: Mapping[str, Sequence[Any]] | None = None,
    layouts: bool = True,
    folder: str | os.PathLike[str] = ".",
    may_interrupt: Callable[[str], bool] = lambda _: False,
    on_progress: Callable[[str], None] = lambda _: None,
) -> Tuning:
    """`may_interrupt` is asked if the service is running. However this ends, the service is put back as it was."""
    loads.require_known(preset)
    given = loads.given(input_tokens=input_tokens, output_tokens=output_tokens, batch=batch, prompts=prompts)
    target = loads.given(ttft_ms=ttft_ms, tpot_ms=tpot_ms, latency_ms=latency_ms)
    flags = {long_name(flag, SHORT_NAMES): values for flag, values in (flags or {}).items()}
    stage = cluster.stage(service)
    plan, found = stage.plan()
    task = plan["services"][stage.name]["task"]
    loads.require_applicable(stage.name, task, given | target)
    sizes = loads.read_preset(task, preset, given)
    # With a fixed seed, every run after the first would find its prompts in the prefix cache.
    sizes.pop("seed", None)
    at_once = concurrency or max(sizes["concurrency"])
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
    others = [layout for layout in found["layouts"] if layout != planned["layout"]] if layouts else []
    space = Space(
        planned["layout"],
        found["args"],
        others,
        flags,
        len(planned["replicas"]),
        at_once * sizes.get("batch", 1),
        sizes.get("input_tokens", 0),
        fills_hosts=found["replicas_are_auto"],
    )
    experiment = digest([planned["replicas"], planned["engine"], sizes, at_once, target])
    file, logins = Path(folder, f"tune-{stage.name}-{experiment[:8]}.json"), cluster.access().logins

    def measure() -> Callable[[], Point]:
        session = Session(*cluster.answering(stage.name, whole=True), logins, may_shorten=not input_tokens)
        return lambda: session.measure(loads.load_of(sizes, at_once, 0))

    try:
        return Trials(task, stage.start, measure, target, on_progress).tune(stage.name, space, file, minutes * 60)
    finally:
        # The terminal or the pipe may be gone.
        with contextlib.suppress(OSError):
            on_progress(f"Putting {stage.name} back as it was ...")
        stage.restore()
