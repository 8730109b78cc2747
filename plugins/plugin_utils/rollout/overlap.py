"""Which services are rolled out side by side, so that their engines load at the same time."""

from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from itertools import zip_longest

from ...module_utils.base.names import service_of
from .model import Change, Stage, Turn
from .steps import Start, Step


def side_by_side(stages: Sequence[Stage], turns: Sequence[Turn]) -> list[Stage]:
    """Each independent service goes as far as its next start, and the others do the same before it waits for that.

    Services that start nothing go first, so that a new key does not wait for a model to load.
    """
    starting = [turn for turn in turns if turn.change >= Change.START]
    slow = {service_of(turn.replica) for turn in starting}
    independent = slow - set(_dependent(starting)) - {stage.service for stage in stages if stage.after}
    if len(independent) < 2:
        independent = set()
    rounds = zip_longest(*(_cut_at_starts(stage) for stage in stages if stage.service in independent))
    return [
        *(stage for stage in stages if stage.service not in slow),
        *(part for parts in rounds for part in parts if part),
        *(stage for stage in stages if stage.service in slow - independent),
    ]


def _dependent(starting: Collection[Turn]) -> Iterator[str]:
    """An outage must not last until another service has loaded. And engines that share a GPU must start in turn."""
    gpus = [
        (service_of(turn.replica), (host, gpu))
        for turn in starting
        for host, spec in turn.specs.items()
        for gpu in spec["gpus"]
    ]
    users = Counter(gpu for __, gpu in set(gpus))
    yield from (service for service, gpu in gpus if users[gpu] > 1)
    yield from (service_of(turn.replica) for turn in starting if turn.stops_any and not turn.has_serving_peer)


def _cut_at_starts(stage: Stage) -> list[Stage]:
    parts: list[list[Step]] = [[]]
    for step in stage.steps:
        parts[-1].append(step)
        if isinstance(step, Start):
            parts.append([])
    return [replace(stage, steps=steps) for steps in parts]
