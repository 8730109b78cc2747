"""A deployment of only some services. The others keep their replicas, their places and their doors."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import replace

from ...module_utils.discovery import Facts
from ..base.problems import Problems, did_you_mean, listing
from ..components.api import Part
from ..rollout.model import Change, ServiceChange
from ..rollout.order import holders
from ..settings.cluster import Cluster


def unselected(only: Collection[str], cluster: Cluster) -> list[str]:
    problems = Problems()
    for name in (name for name in only if name not in cluster.endpoints):
        problems.add(f"there is no service {name}", did_you_mean(name, cluster.endpoints))
    problems.raise_any()
    return [name for name in cluster.endpoints if only and name not in only]


def require_free_gpus(changes: Iterable[ServiceChange], others: Collection[str], facts: Mapping[str, Facts]) -> None:
    problems = Problems()
    for change in (change for change in changes if change.name not in others):
        if in_the_way := [name for name in holders(change, facts) if name in others]:
            what = f"it needs GPUs or ports that {listing(in_the_way)} still uses"
            problems.add(what, f"Deploy {listing(in_the_way)} in the same run.", f"services.{change.name}")
    problems.raise_any()


def with_work(changes: Iterable[ServiceChange]) -> list[ServiceChange]:
    return [
        change
        for change in changes
        if change.parking
        or (change.door and change.door.changes)
        or any(turn.change > Change.NONE for turn in change.turns)
    ]


def postponed(addon: Part, name: str, waiting: Iterable[ServiceChange]) -> Part:
    """The chat UI and Prometheus must not be pointed at addresses where a service is not yet."""
    moving = [change.name for change in waiting if change.parking or (change.door and change.door.is_moved)]
    if not (moving and any(work.is_due for work in addon.hosts.values())):
        return addon
    notice = f"{name} keeps its old addresses and keys until {listing(moving)} is deployed too."
    hosts = {host: replace(work, is_due=False) for host, work in addon.hosts.items()}
    return replace(addon, hosts=hosts, notices=[*addon.notices, notice])
