"""How many replicas a service asks for and of what size, and which other sizes would do when its nodes are crowded."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

from ..base.problems import listing, refusal
from ..settings.cluster import Cluster
from ..settings.service import Service
from ..sizing import replica_size
from ..sizing.layouts import GOALS
from ..sizing.replica_size import Size
from .nodes import Node
from .standing import Standing

DEVICE_VARIABLES = ("HIP_VISIBLE_DEVICES", "ROCR_VISIBLE_DEVICES", "CUDA_VISIBLE_DEVICES")


@dataclass(frozen=True)
class Need:
    """`hosts` are in the order of their indexes. With no `count`, it gets as many replicas as there is room for.

    One that `is_flexible` has named no number of GPUs. One that `spans` is a single replica on each host with room.
    One that `is_guest` is so small that it needs no GPU of its own. The hosts that are `out` keep the replicas that
    they have, and get no others. One that `stays` is not spread more evenly.
    """

    hosts: Sequence[str]
    size: Size
    count: int | None
    most_on_a_host: int | None = None
    is_flexible: bool = False
    spans: bool = False
    is_guest: bool = False
    out: frozenset[str] = frozenset()
    stays: bool = False

    @property
    def claim(self) -> int:
        """The GPUs that a replica takes from the others on each of its nodes."""
        return 0 if self.is_guest else self.size.gpus_per_node

    def once_on_each_host(self) -> "Need":
        return replace(self, count=len(self.hosts) // self.size.nodes, most_on_a_host=1)


@dataclass
class Sizer:
    """Works out one service's need."""

    name: str
    cluster: Cluster
    nodes: Mapping[str, Node]
    standing: Standing
    notices: list[str] = field(default_factory=list)

    def need(self) -> Need:
        """What it would take if it had its hosts to itself."""
        count = self._service.fixed_replicas
        if count is None and self.name == self.cluster.on_trial:
            # Trials are compared on the same hardware.
            count = len(self.standing.places) or None
        need = self._filling() if count is None else self._counted(count)
        self._require_same_size(need)
        return replace(need, out=frozenset(host for host in need.hosts if self.nodes[host].is_out))

    def _require_same_size(self, need: Need) -> None:
        """Taking a node away is no reason to restart the replicas that had nothing to do with it."""
        places, kept, hosts = self.standing.places, self.standing.deployed, set(need.hosts)
        whole = sum(place["gpus"].keys() <= hosts for place in places)
        is_smaller = kept and need.size.gpus < kept.gpus and self.standing.runs_its_model
        if is_smaller and 0 < whole < len(places) and need.count and need.is_flexible:
            gone = listing(host for place in places for host in place["gpus"] if host not in hosts)
            what = f"without {gone}, {need.count} replicas fit only if those that serve restart on fewer GPUs"
            raise refusal(what, f"Set it to {whole}, or give the service another host.", "replicas")

    def narrower(self, size: Size) -> Size | None:
        """Fewer GPUs on each of as many nodes, if the model works so."""
        smaller = Size(size.nodes, _power_of_two_below(size.gpus_per_node))
        return smaller if smaller.gpus_per_node and self.standing.works(smaller, self._goal) else None

    def makeshift(self, size: Size) -> Size | None:
        """The next size to try if no narrower one works: part of more nodes, or else an odd number of GPUs.

        Both serve poorly, so a service that serves takes none but the one that it has.
        """
        standing, hosts = self.standing, len(self._hosts)
        if (kept := standing.deployed) and standing.runs_its_model:
            return kept if kept.gpus_per_node < size.gpus_per_node and kept.nodes <= hosts else None
        if not (half := _power_of_two_below(size.gpus_per_node)):
            return None
        if self._chooses_its_nodes and (wider := standing.best_size([half], [half] * hosts, self._goal)):
            return wider
        odd = Size(size.nodes, size.gpus_per_node - 1)
        return odd if standing.works(odd, self._goal) else None

    def _counted(self, count: int) -> Need:
        service, hosts = self._service, self._hosts
        nodes, gpus = max(len(hosts) // count, 1), service.layout.gpus if service.layout else 0
        if self.standing.is_small:
            return Need(hosts, self._small_size(), count)
        if gpus:
            return Need(hosts, self._size_of_layout(gpus, nodes), count)
        most = self._checked_most_gpus()
        if nodes > 1 and self._chooses_its_nodes:
            best, kept = self._sizes_of_model(nodes, may_divide=False)
            nodes = found.nodes if (found := kept or best) else nodes
        if service.gpus_per_node:
            return Need(hosts, Size(nodes, most), count)
        on_a_node = 1 if self._is_on_cpu else math.ceil(count * nodes / len(hosts))
        size, kept = Size(nodes, max(most // on_a_node, 1)), self.standing.deployed
        if kept and kept.nodes == nodes and kept.gpus < size.gpus and self.standing.works(kept, self._goal):
            size = kept
        return Need(hosts, size, count, is_flexible=True)

    def _small_size(self) -> Size:
        return Size(1, self._checked_most_gpus() if self._service.gpus_per_node else 1)

    def _size_of_layout(self, gpus: int, nodes: int) -> Size:
        """`nodes` is a replica's part of the hosts. A layout that these do not add up to is refused later."""
        asked = self._service.gpus_per_node
        fewest = min(filter(None, (self.nodes[host].gpu_count for host in self._hosts)), default=None)
        if (each := asked or fewest) and (gpus <= each or gpus % each == 0):
            needed = max(gpus // each, 1)
            # Several replicas may share their nodes through `gpus_per_node`.
            nodes = needed if needed <= (len(self._hosts) if asked else nodes) else nodes
        if not fewest and gpus % nodes == 0:
            return Size(nodes, asked or gpus // nodes)
        most = self._checked_most_gpus()
        return Size(nodes, min(gpus, most) if nodes == 1 and not asked else most)

    def _filling(self) -> Need:
        service, hosts = self._service, self._hosts
        if self.standing.is_small:
            return Need(hosts, self._small_size(), None).once_on_each_host()
        most, gpus = self._checked_most_gpus(), service.layout.gpus if service.layout else 0
        is_flexible, on_a_host = not (gpus or service.gpus_per_node), replica_size.MOST_ON_A_NODE
        if gpus:
            size = Size(min(math.ceil(gpus / most), len(hosts)), min(gpus, most))
        elif service.layout:
            size = Size(1, most)
        else:
            best, kept = self._sizes_of_model(len(hosts), may_divide=self._may_divide_a_node)
            if found := (kept or best) if best or self._has_a_whole_replica else None:
                # With no estimate, nothing says that more replicas on a node would serve well.
                size, on_a_host = found, on_a_host if best else self.standing.most_on_a_host
            else:
                spans = is_flexible or service.replicas == "auto"
                return Need(hosts, Size(len(hosts), most), 1, is_flexible=is_flexible, spans=spans)
        if service.gpus_per_node and service.replicas is None:
            # That is its part of each node, however many such parts there are.
            return Need(hosts, size, None).once_on_each_host()
        return Need(hosts, size, None, min(on_a_host, self._fewest_gpus() // size.gpus_per_node), is_flexible)

    def _sizes_of_model(self, nodes: int, *, may_divide: bool) -> tuple[Size | None, Size | None]:
        """On at most that many nodes: the smallest that serves well, and the one that it has, if that still works."""
        service, standing, most = self._service, self.standing, self._checked_most_gpus()
        counts, room = [most] if service.gpus_per_node else replica_size.gpu_counts(most), [most] * nodes
        is_free = service.replicas == "auto" and self.name != self.cluster.on_trial
        best = standing.best_size(counts if may_divide else [most], room, self._goal)
        kept = standing.kept_size(counts, room, self._goal, is_free=is_free)
        if best and kept and best.nodes < kept.nodes:
            self.notices.append(
                f"{self.cluster.setting_of(self.name)}: it keeps the {kept.nodes} nodes that a replica has, though "
                f"{best.nodes} would do. `replicas: auto` restarts it as smaller replicas."
            )
        return best, kept

    def _checked_most_gpus(self) -> int:
        """For one replica on a node. Refused if a node lacks them."""
        fewest = self._fewest_gpus()
        return self._service.gpus_per_node or fewest

    def _fewest_gpus(self) -> int:
        asked = self._service.gpus_per_node
        counts = {count: host for host in reversed(self._hosts) if (count := self.nodes[host].gpu_count)}
        fewest = min(counts, default=None)
        if asked and fewest and asked > fewest:
            raise refusal(f"{counts[fewest]} has only {fewest} GPUs", f"Use {fewest} or fewer.", "gpus_per_node")
        if len(counts) > 1 and not asked:
            found = ", ".join(f"{host} has {count}" for count, host in counts.items())
            raise refusal(f"its nodes differ in their GPUs: {found}", f"Fix the node, or set gpus_per_node: {fewest}.")
        if not (count := fewest or asked):
            raise refusal("with no host to ask, the number of GPUs is unknown", "Set rackrail_gpu_count.")
        return count

    @property
    def _service(self) -> Service:
        return self.cluster.services[self.name]

    @property
    def _hosts(self) -> list[str]:
        return sorted(self.cluster.service_hosts[self.name], key=lambda host: self.nodes[host].index)

    @property
    def _goal(self) -> str:
        return self._service.goal or GOALS[0]

    @property
    def _is_on_cpu(self) -> bool:
        return self.nodes[self._hosts[0]].gpu_vendor == "cpu"

    @property
    def _has_a_whole_replica(self) -> bool:
        return any(place["gpus"].keys() <= set(self._hosts) for place in self.standing.places)

    @property
    def _chooses_its_nodes(self) -> bool:
        service = self._service
        return not (service.layout or service.has_wide_experts or service.prefill is not None)

    @property
    def _may_divide_a_node(self) -> bool:
        variables = [self._service.env, *(self.nodes[host].settings.engine_env for host in self._hosts)]
        names_devices = any(env.get(variable) for env in variables for variable in DEVICE_VARIABLES)
        return not (self._service.goal == GOALS[0] or names_devices)


def _power_of_two_below(count: int) -> int:
    """0 below 1. Models' heads and widths divide by powers of two."""
    return (1 << (count - 1).bit_length()) // 2
