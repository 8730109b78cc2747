"""The stages in rising depth. Each runs only if all before it have passed."""

import copy
from collections.abc import Callable, Collection
from dataclasses import dataclass
from functools import partial

from . import bandwidth_test, engine_tests, packet_tests
from .measurements import Measured, Round
from .model import LIGHT_TESTS, Fabric
from .report import FabricReport, omit


@dataclass(frozen=True)
class FabricStage:
    tests: tuple[str, ...]
    rounds: Callable[[Fabric], list[Round]]
    judge: Callable[[Fabric, FabricReport, Measured], None]


STAGES = {
    "packets": FabricStage(LIGHT_TESTS, packet_tests.rounds, packet_tests.judge),
    "bandwidth": FabricStage(("bandwidth",), bandwidth_test.rounds, bandwidth_test.judge),
    **{
        test: FabricStage((test,), partial(engine_tests.rounds, test), partial(engine_tests.judge, test))
        for test in ("verbs", "all_reduce", "mori")
    },
}


def advance(
    fabric: Fabric, report: FabricReport, allowed: Collection[str], after: str | None, measured: Measured
) -> tuple[FabricReport, str | None, list[Round]]:
    """Judge the stage that has just run. Return the report, and the next stage with its rounds."""
    report, names = copy.deepcopy(report), list(STAGES)
    if after:
        STAGES[after].judge(fabric, report, measured)
    for position in range(names.index(after) + 1 if after else 0, len(names)):
        name, stage = names[position], STAGES[names[position]]
        if name not in allowed:
            continue
        earlier = [report["tests"][test]["status"] for other in names[:position] for test in STAGES[other].tests]
        rounds = stage.rounds(fabric)
        if not rounds:
            stage.judge(fabric, report, {})
        elif "fail" in earlier:
            omit(report, name, "skipped", "an earlier test failed")
        else:
            return report, name, rounds
    return report, None, []
