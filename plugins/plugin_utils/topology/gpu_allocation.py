"""How many replicas each service has, on which hosts, and with how many of each node's GPUs.

Services with a number of replicas come first. Those with `replicas: auto` fill what is left, and small ones come last.
"""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field

from ...module_utils.base.names import pool_of
from ...module_utils.contracts.membership import Place
from ...module_utils.service.release_artifacts import model_folder
from ..base.problems import Problems, listing, refusal
from ..settings.cluster import Cluster
from ..settings.service import Service
from ..sizing import replica_size
from ..sizing.layouts import GOALS
from ..sizing.replica_size import Size
from .dealing import Division, Replicas, deal
from .demands import Demand
from .nodes import Node

# The rest of a GPU's memory is for what each process needs outside its share.
MOST_SHARED = 0.97
DEVICE_VARIABLES = ("HIP_VISIBLE_DEVICES", "ROCR_VISIBLE_DEVICES", "CUDA_VISIBLE_DEVICES")


@dataclass
class Allocation:
    """By service, its replicas' `hosts` and the `gpus` that each has on a node."""

    cluster: Cluster
    nodes: Mapping[str, Node]
    demands: Mapping[str, Demand]
    before: Mapping[str, Place]
    hosts: dict[str, Replicas] = field(default_factory=dict)
    gpus: dict[str, int] = field(default_factory=dict)
    notices: list[str] = field(default_factory=list)
    _names: list[str] = field(default_factory=list)
    _had: dict[str, list[Place]] = field(default_factory=dict)
    _deployed: dict[str, tuple[Size, str | None] | None] = field(default_factory=dict)

    def allocate(self, names: Collection[str], problems: Problems) -> None:
        self._had = {name: self._places_of(name) for name in self.cluster.services}
        self._deployed = {name: self._deployment_of(name) for name in names}
        # A service with few hosts has the least choice, so it is dealt first.
        names = sorted(names, key=lambda name: (self.is_small(name), len(self.cluster.service_hosts[name]), name))
        self._names = list(names)
        for name in sorted(names, key=lambda name: self._count(name) is None):
            with problems.collect(self.cluster.setting_of(name)):
                count = self._count(name)
                division = self._filled(name) if count is None else self._counted(name, count)
                self.hosts[name] = deal(name, division, self.before, self._busy(name))
        for name in (name for name in self.hosts if name not in self.gpus):
            with problems.collect(self.cluster.setting_of(name)):
                self.gpus[name] = self._gpus_per_node(name)
        for name in self.gpus:
            used = {host for hosts in self.hosts[name].values() for host in hosts}
            if self.is_provisional(name) and not self.cluster.services[name].layout:
                later = "its replicas and their GPUs are settled once the model's config has been downloaded"
                self.notices.append(f"{self.cluster.setting_of(name)}: {later}.")
            elif not self.is_small(name) and (free := [host for host in self._own_hosts(name) if host not in used]):
                self.notices.append(f"{self.cluster.setting_of(name)}: it has no replica on {listing(free)}.")

    def is_small(self, name: str) -> bool:
        return self._remembered_share(name) is not None or (name in self.demands and self.demands[name].is_small)

    def is_provisional(self, name: str) -> bool:
        """A new service whose model has yet to be seen may prove small, so nothing makes way for it."""
        return name in self.demands and self.demands[name].awaits_config and not self._deployed.get(name)

    def share_of(self, name: str) -> float:
        if self.is_provisional(name):
            return 0
        return self._remembered_share(name) or (self.demands[name].share if name in self.demands else 1)

    def _remembered_share(self, name: str) -> float | None:
        """Of a small service whose model is outside --limit, or is being replaced."""
        is_unseen = name in self.demands and not self.demands[name].has_config
        return next((place.get("share") for place in self._had[name]), None) if is_unseen else None

    def _count(self, name: str) -> int | None:
        """Trials are compared on the same hardware."""
        count = self.cluster.services[name].fixed_replicas
        return len(self._had[name]) or count if name == self.cluster.on_trial and count is None else count

    def _places_of(self, name: str) -> list[Place]:
        return [place for replica, place in self.before.items() if pool_of(replica) == name]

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
        elif self.is_small(name):
            size, self.gpus[name] = 1, service.gpus_per_node or 1
        elif each and size > 1 and not (service.layout or service.has_wide_experts or service.prefill is not None):
            each = service.gpus_per_node or max(*self._room(name).values(), 1)
            found = self._size(name, [each], [each] * size, may_keep=True)
            size = found.nodes if found else size
        return Division(count, size, dict.fromkeys(hosts, -(-count * size // len(hosts))))

    def _filled(self, name: str) -> Division:
        service, hosts = self.cluster.services[name], self._own_hosts(name)
        if self.is_small(name):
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
            size = Size(min(-(-service.layout.gpus // most), whole), min(service.layout.gpus, most))
        elif service.layout:
            size = Size(1, most)
        else:
            counts = replica_size.gpu_counts(most) if self._may_divide_a_node(name) else [most]
            size = self._size(name, counts, list(room.values()), may_keep=service.replicas is None) or Size(whole, most)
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

    def _size(self, name: str, counts: Sequence[int], room: Sequence[int], *, may_keep: bool) -> Size | None:
        """`room` has the GPUs that one replica could have on each node.

        A service that serves keeps its size while that works, since another one would restart it for no reason.
        """
        if not (demand := self.demands.get(name)):
            return None
        goal = self.cluster.services[name].goal or GOALS[0]
        best = replica_size.smallest(demand.case, counts, sum(gpus >= counts[-1] for gpus in room), goal)
        if demand.case.shape and demand.case.gpu and demand.case.gpu.vendor == "cpu":
            best = Size(1, counts[-1])
        had, folder = self._deployed[name] or (None, None)
        if not had or had.gpus_per_node < counts[0] or sum(gpus >= had.gpus_per_node for gpus in room) < had.nodes:
            return best
        runs_its_model = folder in (None, self.cluster.model_path(name))
        is_kept = may_keep and runs_its_model and replica_size.works(demand.case, had, goal)
        if is_kept and best and best.nodes < had.nodes:
            self.notices.append(
                f"{self.cluster.setting_of(name)}: it keeps the {had.nodes} nodes that a replica has, though "
                f"{best.nodes} would do. `replicas: auto` restarts it as smaller replicas."
            )
        return had if is_kept or not demand.has_config else best

    def _deployment_of(self, name: str) -> tuple[Size, str | None] | None:
        """The size of a replica that has been proved, and its model's folder. Outside --limit, only the map tells."""
        for facts in filter(None, (self.nodes[host].facts for host in self.cluster.service_hosts[name])):
            for replica, state in facts["services"].items():
                if pool_of(replica) == name and state["proven"] and (spec := state["spec"]):
                    place = self.before.get(replica)
                    # A spec names no GPUs on a processor.
                    gpus = len(spec["gpus"]) or (len(place["gpus"][place["head"]]) if place else 1)
                    return Size(len(spec["group"]["nodes"]), gpus), model_folder(spec)
        for place in self._had[name]:
            if place["head"] in self.nodes and not self.nodes[place["head"]].facts:
                return Size(len(place["gpus"]), len(place["gpus"][place["head"]])), None
        return None

    def _busy(self, name: str) -> Counter[str]:
        busy = Counter[str]()
        for other in (other for other in self._names if other != name):
            places = [
                dict.fromkeys(hosts, self._claim(other, len(hosts))) for hosts in self.hosts.get(other, {}).values()
            ]
            if other not in self.hosts:
                places = [{host: len(gpus) for host, gpus in place["gpus"].items()} for place in self._had[other]]
            for host, gpus in (item for place in places for item in place.items()):
                busy[host] += gpus or self.nodes[host].gpu_count or 1
        return busy

    def _claim(self, name: str, nodes: int) -> int:
        """The GPUs that a replica takes on each of its nodes. 0 if it takes what the others leave."""
        return self.gpus.get(name) or _asked_for(self.cluster.services[name], nodes)

    def _competes(self, other: str, name: str) -> bool:
        """Whether that other service takes GPUs from this one."""
        if self.is_provisional(other):
            return self.is_provisional(name)
        return other == name or not (self.is_small(other) and self.share_of(other) + self.share_of(name) <= MOST_SHARED)

    def _room(self, name: str) -> dict[str, int]:
        """On each host, one replica's GPUs. Those that give no number split equally what the others leave."""
        hosts, fewest = self._own_hosts(name), self._gpu_count(name)
        if self.nodes[hosts[0]].gpu_vendor == "cpu":
            return dict.fromkeys(hosts, fewest)
        claimed, sharers = Counter[str](), Counter[str]()
        for other in (other for other in self._names if self._competes(other, name)):
            service = self.cluster.services[other]
            # One that is yet to be dealt counts as being on each of its hosts.
            asked = service.gpus_per_node if service.replicas != "auto" else 0
            claim = 1 if self.is_small(other) else asked or 0
            taken = [(hosts, self._claim(other, len(hosts))) for hosts in self.hosts.get(other, {}).values()]
            for its_hosts, gpus in taken or [(self.cluster.service_hosts[other], claim if other != name else 0)]:
                (claimed if gpus else sharers).update(dict.fromkeys(its_hosts, gpus or 1))
        return {host: max(fewest - claimed[host], 0) // max(sharers[host], 1) for host in hosts}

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


def _asked_for(service: Service, nodes: int) -> int:
    return service.gpus_per_node or -(-(service.layout.gpus if service.layout else 0) // nodes)
