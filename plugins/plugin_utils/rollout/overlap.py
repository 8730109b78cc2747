"""Which services are rolled out side by side, so that their engines load at the same time."""

from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from itertools import pairwise, zip_longest

from ...module_utils.base.names import service_of
from .model import Change, Stage, Turn
from .steps import Start


def side_by_side(stages: Sequence[Stage], turns: Sequence[Turn]) -> list[Stage]:
    """Each independent service goes as far as its next start, and the others do the same before it waits for that.

    Services that start nothing go first, so that a new key does not wait for a model to load. Those that only start
    go before those that also stop something, so that one that is down does not wait for another to drain.
    """
    starting = [turn for turn in turns if turn.change >= Change.START]
    slow = {service_of(turn.replica) for turn in starting}
    stopping = {service_of(turn.replica) for turn in starting if turn.stops_any}
    independent = slow - set(_dependent(starting)) - {stage.service for stage in stages if stage.after}

    def among(names: Collection[str]) -> list[Stage]:
        return [stage for stage in stages if stage.service in names]

    return [
        *(stage for stage in stages if stage.service not in slow),
        *_interleaved(among(independent - stopping)),
        *_interleaved(among(independent & stopping)),
        *among(slow - independent),
    ]


def _interleaved(stages: Sequence[Stage]) -> Sequence[Stage]:
    if len(stages) < 2:
        return stages
    rounds = zip_longest(*map(_cut_at_starts, stages), fillvalue=())
    return [part for of_round in rounds for parts in of_round for part in parts if part.steps]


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


def _cut_at_starts(stage: Stage) -> Iterator[Sequence[Stage]]:
    """For each round: what is left of the last replica's turn, and then the next one's up to its start.

    No replica is stopped once any of the service's nodes is lost, but one that has started is still proved.
    """
    hosts = {host for step in stage.steps for host in step.hosts}
    ends = [at + 1 for at, step in enumerate(stage.steps) if isinstance(step, Start)]
    for start, end in pairwise([0, *ends, len(stage.steps)]):
        steps, started = stage.steps[start:end], stage.steps[start - 1].subject if start else None
        cut = next((at for at, step in enumerate(steps) if step.subject != started), len(steps))
        yield (
            replace(stage, steps=steps[:cut], goes_on=True),
            replace(stage, steps=steps[cut:], needs=hosts, goes_on=bool(start)),
        )
