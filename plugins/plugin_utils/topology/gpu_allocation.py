"""How many replicas each service has, on which hosts, and with how many of each node's GPUs.

Services with a number of replicas come first. Those with `replicas: auto` fill what is left, and small ones come last.
"""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from fractions import Fraction
from typing import NamedTuple

from ...module_utils.contracts.membership import Place
from ..base.problems import Problems, listing, refusal
from ..settings.cluster import Cluster
from ..settings.service import Service
from ..sizing import replica_size
from ..sizing.layouts import GOALS
from ..sizing.replica_size import Size
from .dealing import Division, Replicas, deal
from .nodes import Node
from .standing import Standing

# The rest of a GPU's memory is for what each process needs outside its share.
MOST_SHARED = 0.97
DEVICE_VARIABLES = ("HIP_VISIBLE_DEVICES", "ROCR_VISIBLE_DEVICES", "CUDA_VISIBLE_DEVICES")


class _Room(NamedTuple):
    """A host's GPUs that no service has claimed by number, and how many replicas share them."""

    gpus: int
    sharers: int


@dataclass
class Allocation:
    """By service, its replicas' `hosts` and the `gpus` that each has on a node."""

    cluster: Cluster
    nodes: Mapping[str, Node]
    standings: Mapping[str, Standing]
    before: Mapping[str, Place]
    hosts: dict[str, Replicas] = field(default_factory=dict)
    gpus: dict[str, int] = field(default_factory=dict)
    notices: list[str] = field(default_factory=list)
    _names: list[str] = field(default_factory=list)

    def allocate(self, names: Collection[str], problems: Problems) -> None:
        self._names = sorted(names)
        for name in sorted(self._names, key=self._turn):
            with problems.collect(self.cluster.setting_of(name)):
                count = self._count(name)
                division = self._filled(name) if count is None else self._counted(name, count)
                busy = self._busy(name)
                self.hosts[name] = deal(name, division, self.before, busy, self._gaps(name, division, busy))
        for name in (name for name in self.hosts if name not in self.gpus):
            with problems.collect(self.cluster.setting_of(name)):
                self.gpus[name] = self._gpus_per_node(name)
        for name in self.gpus:
            used = {host for hosts in self.hosts[name].values() for host in hosts}
            service, standing = self.cluster.services[name], self.standings[name]
            if standing.is_provisional and (standing.is_small or not service.layout):
                later = "its replicas and their GPUs are settled once a deployment has the model's config"
                self.notices.append(f"{self.cluster.setting_of(name)}: {later}. `model_config` gives it now.")
            elif not standing.is_small and (free := [host for host in self._own_hosts(name) if host not in used]):
                hint = " `replicas: auto` would fill its hosts." if service.replicas is None and service.layout else ""
                self.notices.append(f"{self.cluster.setting_of(name)}: it has no replica on {listing(free)}.{hint}")

    def _turn(self, name: str) -> tuple[bool, bool, int, int]:
        """A service with few hosts has the least choice, and large replicas need nodes that are still whole."""
        hosts = len(self.cluster.service_hosts[name])
        return self._count(name) is None, self.standings[name].is_small, hosts, -self._gpus_needed(name)

    def _count(self, name: str) -> int | None:
        """Trials are compared on the same hardware."""
        count = self.cluster.services[name].fixed_replicas
        return len(self.standings[name].places) or count if name == self.cluster.on_trial and count is None else count

    def _gpus_needed(self, name: str) -> int:
        """By one replica, if it had its hosts to itself."""
        service, hosts = self.cluster.services[name], self.cluster.service_hosts[name]
        most = min(filter(None, (self.nodes[host].gpu_count for host in hosts)), default=0)
        if service.layout:
            return service.layout.gpus
        if len(self.standings) == 1 or service.fixed_replicas is not None or not most:
            return 0
        size = self.standings[name].best_size(replica_size.gpu_counts(most), [most] * len(hosts), GOALS[0])
        return size.nodes * size.gpus_per_node if size else 0

    def _whole_nodes(self, name: str, size: Size | None) -> Division | None:
        """Its part of the nodes, in place of its part of each, if a replica then crosses fewer of them."""
        standing, alone = self.standings[name], self._room_alone(name)
        most, goal = max(alone.values()), self.cluster.services[name].goal or GOALS[0]
        if alone == self._room(name) or (size and size == standing.deployed):
            return None
        better = standing.best_size([most], list(alone.values()), goal)
        whole = sum(gpus == most for gpus in alone.values())
        if not better or (size and size.nodes <= better.nodes) or better.nodes >= whole:
            return None
        return self._part_of_the_nodes(name, Size(better.nodes, most))

    def _part_of_the_nodes(self, name: str, size: Size) -> Division:
        """As many replicas as its parts of all the nodes add up to, and at least one."""
        rooms = self._rooms(name)
        slots = {host: min(room.gpus // size.gpus_per_node, 1) for host, room in rooms.items()}
        count = sum(Fraction(room.gpus, room.sharers) for room in rooms.values()) // (size.nodes * size.gpus_per_node)
        self.gpus[name] = size.gpus_per_node
        return Division(max(min(count, sum(slots.values()) // size.nodes), 1), size.nodes, slots)

    def _layouts_size(self, name: str, gpus: int) -> Size | None:
        """The fewest nodes that have that many GPUs left, if no other service that fills its hosts took any."""
        alone = self._room_alone(name).values()
        for nodes in (nodes for nodes in range(1, len(alone) + 1) if gpus % nodes == 0):
            if sum(left >= gpus // nodes for left in alone) >= nodes:
                return Size(nodes, gpus // nodes)
        return None

    def _own_hosts(self, name: str) -> list[str]:
        return sorted(self.cluster.service_hosts[name], key=lambda host: self.nodes[host].index)

    def _counted(self, name: str, count: int) -> Division:
        service, hosts = self.cluster.services[name], self._own_hosts(name)
        size = max(len(hosts) // count, 1)
        fewest = min(filter(None, (self.nodes[host].gpu_count for host in hosts)), default=None)
        each, gpus = service.gpus_per_node or fewest, service.layout.gpus if service.layout else 0
        if gpus and each and (gpus <= each or gpus % each == 0):
            # Several replicas may share their nodes through `gpus_per_node`.
            needed = max(gpus // each, 1)
            size = needed if needed <= size or (service.gpus_per_node and needed <= len(hosts)) else size
        elif self.standings[name].is_small:
            size, self.gpus[name] = 1, service.gpus_per_node or 1
        elif each and size > 1 and not (service.layout or service.has_wide_experts or service.prefill is not None):
            each = service.gpus_per_node or max(*self._room(name).values(), 1)
            found = self._size(name, [each], [each] * size)
            size = found.nodes if found else size
        return Division(count, size, dict.fromkeys(hosts, -(-count * size // len(hosts))))

    def _filled(self, name: str) -> Division:
        service, hosts = self.cluster.services[name], self._own_hosts(name)
        if self.standings[name].is_small:
            self.gpus[name] = service.gpus_per_node or 1
            return Division(len(hosts), 1, dict.fromkeys(hosts, 1))
        room = self._room(name)
        if service.gpus_per_node and service.replicas is None:
            room = dict.fromkeys(hosts, service.gpus_per_node)
        elif not any(room.values()):
            # The services may yet share a GPU by its memory.
            room = dict.fromkeys(hosts, 1)
        most = service.gpus_per_node or max(room.values())
        whole = sum(gpus >= most for gpus in room.values()) or len(hosts)
        if service.layout and service.layout.gpus:
            is_cramped = not service.gpus_per_node and service.layout.gpus > most and room != self._room_alone(name)
            if is_cramped and (fewest := self._layouts_size(name, service.layout.gpus)):
                return self._part_of_the_nodes(name, fewest)
            size = Size(min(-(-service.layout.gpus // most), whole), min(service.layout.gpus, most))
        elif service.layout:
            size = Size(1, most)
        else:
            counts = replica_size.gpu_counts(most) if self._may_divide_a_node(name) else [most]
            found = self._size(name, counts, list(room.values()))
            if not service.gpus_per_node and (division := self._whole_nodes(name, found)):
                return division
            size = found or Size(whole, most)
        slots = {host: min(room[host] // size.gpus_per_node, replica_size.MOST_ON_A_NODE) for host in hosts}
        if size.nodes > 1 or not any(slots.values()):
            slots = {host: int(slots[host] > 0 or not any(slots.values())) for host in hosts}
        self.gpus[name] = size.gpus_per_node
        return Division(sum(slots.values()) // size.nodes, size.nodes, slots)

    def _may_divide_a_node(self, name: str) -> bool:
        service = self.cluster.services[name]
        variables = [service.env, *(self.nodes[host].settings.engine_env for host in self._own_hosts(name))]
        names_devices = any(env.get(variable) for env in variables for variable in DEVICE_VARIABLES)
        return not (service.gpus_per_node or service.goal == GOALS[0] or names_devices)

    def _size(self, name: str, counts: Sequence[int], room: Sequence[int]) -> Size | None:
        service, standing = self.cluster.services[name], self.standings[name]
        goal, is_free = service.goal or GOALS[0], service.replicas == "auto" and name != self.cluster.on_trial
        best, kept = standing.best_size(counts, room, goal), standing.kept_size(counts, room, goal, is_free=is_free)
        if best and kept and best.nodes < kept.nodes:
            self.notices.append(
                f"{self.cluster.setting_of(name)}: it keeps the {kept.nodes} nodes that a replica has, though "
                f"{best.nodes} would do. `replicas: auto` restarts it as smaller replicas."
            )
        return kept or best

    def _busy(self, name: str) -> Counter[str]:
        busy = Counter[str]()
        for other in (other for other in self._names if other != name):
            places = [
                dict.fromkeys(hosts, self._claim(other, len(hosts))) for hosts in self.hosts.get(other, {}).values()
            ]
            if other not in self.hosts:
                places = [
                    {host: len(gpus) for host, gpus in place["gpus"].items()} for place in self.standings[other].places
                ]
            for host, gpus in (item for place in places for item in place.items()):
                busy[host] += gpus or self.nodes[host].gpu_count or 1
        return busy

    def _gaps(self, name: str, division: Division, busy: Counter[str]) -> set[str]:
        """Hosts in use that still hold its replica, if a service yet to be placed needs the others whole."""
        gpus, hosts = self._claim(name, division.nodes), self.cluster.service_hosts[name]
        sizes = {host: self.nodes[host].gpu_count or 0 for host in hosts}
        waiting = (other for other in self._names if other != name and other not in self.hosts)
        neighbours = (other for other in waiting if not sizes.keys().isdisjoint(self.cluster.service_hosts[other]))
        if not gpus or all(self._gpus_needed(other) + gpus <= min(sizes.values()) for other in neighbours):
            return set()
        return {host for host, size in sizes.items() if 0 < busy[host] <= size - gpus}

    def _claim(self, name: str, nodes: int) -> int:
        """The GPUs that a replica takes on each of its nodes. 0 if it takes what the others leave."""
        return self.gpus.get(name) or _asked_for(self.cluster.services[name], nodes)

    def _competes(self, other: str, name: str) -> bool:
        """Whether that other service takes GPUs from this one."""
        ours, theirs = self.standings[name], self.standings[other]
        if theirs.is_provisional:
            return ours.is_provisional
        return other == name or not theirs.is_small or overfills_a_gpu(theirs.share + ours.share)

    def _room(self, name: str) -> dict[str, int]:
        """On each host, one replica's GPUs. Those that give no number split equally what the others leave."""
        return {host: room.gpus // room.sharers for host, room in self._rooms(name).items()}

    def _room_alone(self, name: str) -> dict[str, int]:
        return {host: room.gpus for host, room in self._rooms(name).items()}

    def _rooms(self, name: str) -> dict[str, _Room]:
        hosts, fewest = self._own_hosts(name), self._gpu_count(name)
        if self.nodes[hosts[0]].gpu_vendor == "cpu":
            return dict.fromkeys(hosts, _Room(fewest, 1))
        claimed, sharers = Counter[str](), Counter[str]()
        for other in (other for other in self._names if self._competes(other, name)):
            service = self.cluster.services[other]
            # One that is yet to be dealt counts as being on each of its hosts.
            asked = service.gpus_per_node if service.replicas != "auto" else 0
            claim = 1 if self.standings[other].is_small else asked or 0
            taken = [(hosts, self._claim(other, len(hosts))) for hosts in self.hosts.get(other, {}).values()]
            for its_hosts, gpus in taken or [(self.cluster.service_hosts[other], claim if other != name else 0)]:
                (claimed if gpus else sharers).update(dict.fromkeys(its_hosts, gpus or 1))
        return {host: _Room(max(fewest - claimed[host], 0), max(sharers[host], 1)) for host in hosts}

    def _gpu_count(self, name: str) -> int:
        service = self.cluster.services[name]
        counts = {count: host for host in reversed(self._own_hosts(name)) if (count := self.nodes[host].gpu_count)}
        fewest = min(counts, default=None)
        if service.gpus_per_node and fewest and service.gpus_per_node > fewest:
            raise refusal(f"{counts[fewest]} has only {fewest} GPUs", f"Use {fewest} or fewer.", "gpus_per_node")
        if len(counts) > 1 and not service.gpus_per_node:
            found = ", ".join(f"{host} has {count}" for count, host in counts.items())
            raise refusal(f"its nodes differ in their GPUs: {found}", f"Mend the node, or set gpus_per_node: {fewest}.")
        if not (count := fewest or service.gpus_per_node):
            raise refusal("with no host to ask, the number of GPUs is unknown", "Set rackrail_gpu_count.")
        return count

    def _gpus_per_node(self, name: str) -> int:
        service, replicas = self.cluster.services[name], self.hosts[name].values()
        size, gpus = len(next(iter(replicas))), service.layout.gpus if service.layout else 0
        if gpus and gpus % size == 0 and not any(self.nodes[host].gpu_count for host in self._own_hosts(name)):
            return service.gpus_per_node or gpus // size
        fewest = self._gpu_count(name)
        if service.gpus_per_node or gpus:
            return service.gpus_per_node or (min(gpus, fewest) if size == 1 else fewest)
        room = self._room(name)
        return max(min(room[host] for hosts in replicas for host in hosts), 1)


def overfills_a_gpu(shares: float) -> bool:
    """With room for rounding in the sum."""
    return shares > MOST_SHARED + 1e-9


def _asked_for(service: Service, nodes: int) -> int:
    return service.gpus_per_node or -(-(service.layout.gpus if service.layout else 0) // nodes)
