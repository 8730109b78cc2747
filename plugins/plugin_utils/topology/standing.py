"""What placing a service goes by: its demand, the places that it has, and the size at which it serves."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from ...module_utils.base.names import pool_of
from ...module_utils.contracts.membership import Place
from ...module_utils.service.release_artifacts import model_folder
from ..base.problems import Problem, Problems
from ..settings.cluster import Cluster
from ..sizing import replica_size
from ..sizing.replica_size import Size
from .demands import Demand, demand_of
from .nodes import Node


@dataclass(frozen=True)
class Standing:
    """A Ray cluster has no `demand`. Nor has a service whose engine or GPUs are `refused`, which its own plan reports.

    `deployed` is the size of a replica that has been proved.
    """

    demand: Demand | None
    refused: Sequence[Problem]
    places: Sequence[Place]
    deployed: Size | None
    runs_its_model: bool

    @property
    def is_small(self) -> bool:
        return self._remembered_share is not None or bool(self.demand and self.demand.is_small)

    @property
    def is_provisional(self) -> bool:
        """A new service whose model has yet to be seen may prove small, so nothing makes way for it."""
        return bool(self.demand and self.demand.awaits_config and not self.deployed)

    @property
    def share(self) -> float:
        """Of a GPU's memory."""
        if self.is_provisional:
            return 0
        return self._remembered_share or (self.demand.share if self.demand else 1)

    @property
    def _remembered_share(self) -> float | None:
        """Of a small service whose model is outside --limit, or is being replaced."""
        return self.places[0].get("share") if self.places and self.demand and not self.demand.has_config else None

    @property
    def most_on_a_host(self) -> int:
        return max(Counter(host for place in self.places for host in place["gpus"]).values(), default=1)

    def best_size(self, counts: Sequence[int], room: Sequence[int], goal: str) -> Size | None:
        """`counts` are the numbers of GPUs that a replica may have on a node, and `room` has the most on each."""
        if not self.demand:
            return None
        case = self.demand.case
        if case.shape and case.gpu and case.gpu.vendor == "cpu":
            return Size(1, counts[-1])
        return replica_size.smallest(case, counts, sum(gpus >= counts[-1] for gpus in room), goal)

    def works(self, size: Size, goal: str) -> bool:
        return not self.demand or replica_size.works(self.demand.case, size, goal)

    def kept_size(self, counts: Sequence[int], room: Sequence[int], goal: str, *, is_free: bool) -> Size | None:
        """Another size would restart it for no reason. One that `is_free` keeps it only while its model is unseen."""
        size = self.deployed
        if not (size and self.demand) or size.gpus_per_node < counts[0]:
            return None
        if sum(gpus >= size.gpus_per_node for gpus in room) < size.nodes:
            return None
        still_works = not is_free and self.runs_its_model and self.works(size, goal)
        return size if still_works or not self.demand.has_config else None


def standing_of(name: str, cluster: Cluster, nodes: Mapping[str, Node], before: Mapping[str, Place]) -> Standing:
    places = {replica: place for replica, place in before.items() if pool_of(replica) == name}
    demand, problems = None, Problems()
    with problems.collect():
        demand = demand_of(name, cluster, nodes) if cluster.services[name].package == "vllm" else None
    size, folder = _deployment(name, (nodes[host] for host in cluster.service_hosts[name]), places)
    for place in places.values():
        # Outside --limit, only the map tells.
        if not size and place["head"] in nodes and not nodes[place["head"]].facts:
            size = Size(len(place["gpus"]), len(place["gpus"][place["head"]]))
    return Standing(demand, problems.found, list(places.values()), size, folder in (None, cluster.model_path(name)))


def _deployment(name: str, nodes: Iterable[Node], places: Mapping[str, Place]) -> tuple[Size | None, str | None]:
    """The size of a replica that has been proved, and its model's folder."""
    for facts in filter(None, (node.facts for node in nodes)):
        for replica, state in facts["services"].items():
            if pool_of(replica) == name and state["proven"] and not state["is_behind"] and (spec := state["spec"]):
                place = places.get(replica)
                # A spec names no GPUs on a processor.
                gpus = len(spec["gpus"]) or (len(place["gpus"][place["head"]]) if place else 1)
                return Size(len(spec["group"]["nodes"]), gpus), model_folder(spec)
    return None, None
