"""How many replicas each service has, on which hosts, and with how many of each node's GPUs.

First every service gets the least that it needs: its number of replicas, or one. Then the rest is shared out.
"""

import math
from collections import Counter
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from ...module_utils.base.names import replica_number
from ...module_utils.contracts.membership import Place
from ..base.problems import Problems, listing
from ..settings.cluster import Cluster
from ..sizing.replica_size import Size
from .dealing import Deal, Replicas
from .needs import Need, Sizer
from .nodes import Node
from .standing import Standing

# The rest of a GPU's memory is for what each process needs outside its share.
MOST_SHARED = 0.97


class _Attempt(NamedTuple):
    """`crowded` names the first service that found no room at these sizes, and is empty if all did."""

    needs: Mapping[str, Need]
    deal: Deal
    crowded: str


@dataclass
class Allocation:
    """By service, its replicas' `hosts` and the `gpus` that each has on a node."""

    cluster: Cluster
    nodes: Mapping[str, Node]
    standings: Mapping[str, Standing]
    before: Mapping[str, Place]
    is_repair: bool = False
    hosts: dict[str, Replicas] = field(default_factory=dict)
    gpus: dict[str, int] = field(default_factory=dict)
    notices: list[str] = field(default_factory=list)

    def allocate(self, names: Collection[str], problems: Problems) -> None:
        needs: dict[str, Need] = {}
        for name in sorted(names):
            with problems.collect(self.cluster.setting_of(name)):
                needs[name] = replace(self._sizer(name).need(), stays=self.is_repair)
        # A processor can be shared freely.
        free = {
            host: node.gpu_count if node.gpu_count and node.gpu_vendor != "cpu" else math.inf
            for host, node in self.nodes.items()
        }
        # A service whose size is not yet known comes after the others, and so takes nothing from them.
        for is_provisional in (False, True):
            group = {name: needs[name] for name in needs if self.standings[name].is_provisional == is_provisional}
            free = self._allocate({name: self._among(name, group, free) for name in group}, free)
        for name, need in needs.items():
            self._add_notice(name, need)

    def _allocate(self, needs: Mapping[str, Need], free: Mapping[str, float]) -> dict[str, float]:
        """Returns the GPUs that are left."""
        needs, deal, __ = self._least_for_all(needs, free)
        deal.fill()
        stretching = [name for name in needs if self._stretches(name, needs, deal.replicas[name])]
        sharers = Counter(host for name in stretching for hosts in deal.replicas[name].values() for host in hosts)
        left = dict(deal.free)
        for name, replicas in deal.replicas.items():
            used = [host for hosts in replicas.values() for host in hosts]
            spare = min(deal.free[host] / sharers[host] for host in used) if name in stretching else 0
            extra = int(spare) if 0 < spare < math.inf else 0
            self.hosts[name] = {replica: replicas[replica] for replica in sorted(replicas, key=replica_number)}
            self.gpus[name] = needs[name].size.gpus_per_node + extra
            for host in used:
                left[host] -= extra
        return left

    def _stretches(self, name: str, needs: Mapping[str, Need], replicas: Replicas) -> bool:
        """Whether it gets the GPUs that are left on its nodes. Not if that alone would restart it."""
        standing, need = self.standings[name], needs[name]
        had = sorted(sorted(place["gpus"]) for place in standing.places)
        now = sorted(map(sorted, replicas.values()))
        has_lost_a_host = any(host not in need.hosts for hosts in had for host in hosts)
        stays = standing.deployed == need.size and (had == now or (has_lost_a_host and any(one in had for one in now)))
        if not need.is_flexible or (stays and standing.runs_its_model):
            return False
        return all(needs[other].count for other in (name, *_neighbours(name, needs)))

    def _least_for_all(self, needs: Mapping[str, Need], free: Mapping[str, float]) -> _Attempt:
        """If narrower replicas do not make room, one service takes a makeshift size, and the others start over.

        If none can, the service is put on GPUs that are taken. It may share them by their memory, or is refused there.
        """
        needs, overbooked = dict(needs), list[str]()
        while crowded := (attempt := self._narrowed(needs, free, overbooked)).crowded:
            makeshifts = self._other_sizes(attempt, Sizer.makeshift)
            if name := crowded if crowded in makeshifts else next(iter(makeshifts), None):
                needs[name] = replace(needs[name], size=makeshifts[name])
                continue
            overbooked.append(crowded)
            needs[crowded] = self._overbooking(crowded, needs[crowded], attempt.needs[crowded])
        for name in overbooked:
            attempt.deal.seat_least(name)
        return attempt

    def _overbooking(self, name: str, wished: Need, narrowest: Need) -> Need:
        """A service that serves asks for what it has, so that the newcomer is the one to be refused."""
        if places := self.standings[name].places:
            return replace(wished, count=wished.count or len(places))
        return narrowest if narrowest.count else narrowest.once_on_each_host()

    def _narrowed(self, needs: Mapping[str, Need], free: Mapping[str, float], left_out: Collection[str]) -> _Attempt:
        """The largest replicas give way: all that are new alike, or else one service that then restarts."""
        while (attempt := self._dealt(needs, free, left_out)).crowded:
            if not (sizes := self._other_sizes(attempt, Sizer.narrower)):
                break
            most = max(needs[name].claim for name in sizes)
            largest = [name for name in sizes if needs[name].claim == most]
            new = [name for name in largest if not self.standings[name].places]
            needs = {**needs, **{name: replace(needs[name], size=sizes[name]) for name in new or largest[-1:]}}
        return attempt

    def _dealt(self, needs: Mapping[str, Need], free: Mapping[str, float], left_out: Collection[str]) -> _Attempt:
        """A service that finds no room gets one more try, in which it chooses before the others."""
        order = sorted((name for name in needs if name not in left_out), key=lambda name: self._turn(name, needs[name]))
        tried = set[str]()
        while True:
            deal = Deal(needs, free, self.before)
            deal.keep_counted()
            crowded = deal.seat_until_crowded(order)
            if not crowded or crowded in tried:
                return _Attempt(needs, deal, crowded)
            tried.add(crowded)
            order = list(dict.fromkeys([crowded, *order]))

    def _other_sizes(self, attempt: _Attempt, resize: Callable[[Sizer, Size], Size | None]) -> dict[str, Size]:
        """For each service on the crowded one's hosts that may have another size."""
        needs, deal, crowded = attempt
        hosts = set(needs[crowded].hosts)
        near = (name for name in needs if needs[name].is_flexible and deal.is_on(name, hosts))
        return {name: size for name in near if (size := resize(self._sizer(name), needs[name].size))}

    def _turn(self, name: str, need: Need) -> tuple[bool | int, ...]:
        """A service with few hosts has the least choice, and large replicas need nodes that are still whole."""
        standing = self.standings[name]
        return not need.count, need.spans, standing.is_small, not standing.places, len(need.hosts), -need.size.gpus

    def _among(self, name: str, needs: Mapping[str, Need], free: Mapping[str, float]) -> Need:
        """Its need, given its neighbours."""
        need, standing, neighbours = needs[name], self.standings[name], _neighbours(name, needs)
        if standing.is_small:
            large = (self.standings[other] for other in neighbours if not self.standings[other].is_small)
            shares = [other.share + standing.share for other in large]
            return replace(need, is_guest=not any(map(overfills_a_gpu, shares)))
        if need.spans and need.is_flexible and free[need.hosts[0]] < math.inf:
            sharers = 1 + sum(needs[other].spans or not needs[other].count for other in neighbours)
            return replace(need, size=Size(need.size.nodes, max(need.claim // sharers, 1)))
        return need

    def _add_notice(self, name: str, need: Need) -> None:
        used = {host for hosts in self.hosts[name].values() for host in hosts}
        service, standing = self.cluster.services[name], self.standings[name]
        if standing.is_provisional and (standing.is_small or not service.layout):
            later = "its replicas and their GPUs are settled once a deployment has the model's config"
            self.notices.append(f"{self.cluster.setting_of(name)}: {later}. `model_config` gives it now.")
        elif not standing.is_small and (free := [host for host in need.hosts if host not in used]):
            hint = " `replicas: auto` would fill its hosts." if service.replicas is None and service.layout else ""
            self.notices.append(f"{self.cluster.setting_of(name)}: it has no replica on {listing(free)}.{hint}")

    def _sizer(self, name: str) -> Sizer:
        return Sizer(name, self.cluster, self.nodes, self.standings[name], self.notices)


def overfills_a_gpu(shares: float) -> bool:
    """With room for rounding in the sum."""
    return shares > MOST_SHARED + 1e-9


def _neighbours(name: str, needs: Mapping[str, Need]) -> Sequence[str]:
    hosts = set(needs[name].hosts)
    return [other for other in needs if other != name and not hosts.isdisjoint(needs[other].hosts)]
