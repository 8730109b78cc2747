"""Where each replica runs: its hosts, GPUs and ports. A replica keeps the place that it has."""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace

from ...module_utils.base.names import pool_of, replica_number, service_of
from ...module_utils.contracts.membership import Place
from ..base.problems import Problems, Refusal, listing, refusal
from ..settings.cluster import Cluster
from . import ports
from .gpu_allocation import MOST_SHARED, Allocation, overfills_a_gpu
from .membership import Membership
from .nodes import Node
from .standing import Standing


@dataclass(frozen=True)
class Placement:
    """`gpus` has the hosts in rank order, the head first. A place that `is_provisional` is not remembered."""

    gpus: dict[str, list[int]]
    first_port: int
    small_share: float | None = None
    is_provisional: bool = False
    doors: Sequence[str] = ()

    @property
    def hosts(self) -> list[str]:
        return list(self.gpus)

    @property
    def head(self) -> str:
        return self.hosts[0]

    @property
    def gpus_per_node(self) -> int:
        return len(self.gpus[self.head])

    def place(self) -> Place:
        place: Place = {"head": self.head, "first_port": self.first_port, "gpus": self.gpus}
        if self.doors:
            place["doors"] = list(self.doors)
        return place if self.small_share is None else {**place, "share": self.small_share}


@dataclass(frozen=True)
class _Request:
    """A replica of `pool` wants `count` GPUs on each of its nodes."""

    pool: str
    count: int
    standings: Mapping[str, Standing]

    def share_of(self, pool: str) -> float:
        """A service that has left the inventory keeps its GPUs whole."""
        return self.standings[pool].share if pool in self.standings else 1


def door_hosts(endpoint: str, cluster: Cluster, placements: Mapping[str, Placement]) -> list[str]:
    """Where a service must have a front door. Unless it says otherwise, that is on the head of its first replica."""
    pool = cluster.pools(endpoint)[0]
    first = min((replica for replica in placements if pool_of(replica) == pool), key=replica_number, default=None)
    kept = [host for replica, placed in placements.items() if pool_of(replica) == pool for host in placed.doors]
    # The first replica's own come first, so that the service's URL stays as it was.
    usual = [*placements[first].doors, placements[first].head] if first else []
    return cluster.door_hosts.get(endpoint) or list(dict.fromkeys([*usual, *kept]))


def leftovers(cluster: Cluster, nodes: Mapping[str, Node], membership: Membership) -> dict[str, Place]:
    """Replicas of services that the inventory no longer has. They may still run, and so keep their GPUs and ports."""

    def may_have(host: str, replica: str) -> bool:
        return host in nodes and ((facts := nodes[host].facts) is None or replica in facts["services"])

    return {
        name: place
        for name, place in membership.services.items()
        if service_of(name) not in cluster.endpoints and any(may_have(host, name) for host in place["gpus"])
    }


def place_services(
    cluster: Cluster,
    nodes: Mapping[str, Node],
    membership: Membership,
    standings: Mapping[str, Standing],
    *,
    is_repair: bool = False,
) -> tuple[dict[str, Placement], list[str]]:
    """By replica, and notices. A service is left out if it is parked, or has a node that no run has seen."""
    online, before = any(node.facts for node in nodes.values()), membership.services
    problems, wanted = Problems(), []
    before = {replica: place for replica, place in before.items() if not cluster.is_parked(replica)}
    for name in standings:
        members = [nodes[host] for host in cluster.service_hosts[name]]
        if not (online and any(node.hostname is None for node in members)):
            with problems.collect(cluster.setting_of(name)):
                _require_addresses(members)
                wanted.append(name)
    allocation = Allocation(cluster, nodes, standings, before, is_repair)
    allocation.allocate(wanted, problems)
    hosts_of, counts = allocation.hosts, allocation.gpus

    taken = leftovers(cluster, nodes, membership)
    for replica, place in before.items():
        name = pool_of(replica)
        if name in counts:
            # What a replica gives up is free for any other, whatever the order in which they are placed.
            kept = [host for host in place["gpus"] if host in hosts_of[name].get(replica, ())]
            taken[replica] = {**place, "gpus": {host: place["gpus"][host][: counts[name]] for host in kept}}
        elif name in cluster.services:
            taken[replica] = place
    placements: dict[str, Placement] = {}
    on_host = defaultdict[str, list[str]](list)
    for replica, host in ((replica, host) for replica, place in taken.items() for host in place["gpus"]):
        on_host[host].append(replica)

    def order(name: str) -> tuple[bool, bool, str]:
        return taken.keys().isdisjoint(hosts_of[name]), standings[name].is_small, name

    for name in sorted(counts, key=order):
        with problems.collect(cluster.setting_of(name)):
            former = {replica: taken.pop(replica) for replica in list(taken) if pool_of(replica) == name}
            for replica, hosts in hosts_of[name].items():
                former.pop(replica, None)
                members = [nodes[host] for host in hosts]
                near = [other for host in hosts for other in on_host[host]]
                others, siblings = ({key: of[key] for key in near if key in of} for of in (taken, former))
                request = _Request(name, counts[name], standings)
                doors = before[replica].get("doors", ()) if replica in before else ()
                placements[replica] = replace(
                    _place(cluster, members, request, before.get(replica), others, siblings),
                    small_share=standings[name].share if standings[name].is_small else None,
                    is_provisional=standings[name].is_provisional,
                    doors=[host for host in doors if host in cluster.service_hosts[name] and host not in hosts],
                )
                taken[replica] = placements[replica].place()
                for host in hosts:
                    on_host[host].append(replica)
    entrances = {name: door_hosts(name, cluster, placements) for name in cluster.endpoints}
    for name in cluster.endpoints:
        with problems.collect(cluster.setting_of(name)):
            ports.check_door_port(name, cluster, entrances, taken)
    problems.raise_any()
    return dict(sorted(placements.items())), allocation.notices


def _require_addresses(nodes: Sequence[Node]) -> None:
    problems = Problems()
    for node in nodes:
        if node.address is None:
            fix = "Name its rackrail_rail_interfaces, or set its rackrail_cluster_address."
            problems.add("with no host to ask, its address is unknown", fix, host=node.name)
    problems.raise_any()


def _place(
    cluster: Cluster,
    nodes: Sequence[Node],
    request: _Request,
    before: Place | None,
    others: Mapping[str, Place],
    siblings: Mapping[str, Place],
) -> Placement:
    """`siblings` are the replicas still to be placed. Their old GPUs and ports are used only if no others are free."""
    gpus = {}
    for node in nodes:
        had = before["gpus"].get(node.name, []) if before else []
        spoken_for = {gpu for place in siblings.values() for gpu in place["gpus"].get(node.name, [])}
        gpus[node.name] = pick_gpus(_usable_gpus(node, request, had, others), request.count, had, spoken_for)

    def blocks_of(places: Mapping[str, Place]) -> set[int]:
        return {place["first_port"] for place in places.values() if not gpus.keys().isdisjoint(place["gpus"])}

    if before and before["first_port"] not in blocks_of(others):
        return Placement(gpus, before["first_port"])
    doors = [service.port for service in cluster.services.values()]
    return Placement(gpus, ports.free_block(blocks_of(others), blocks_of(siblings), doors))


def free_gpus(
    node: Node, pool: str, count: int, standings: Mapping[str, Standing], others: Mapping[str, Place]
) -> list[int] | None:
    """Those that a replica of the pool would get on this node, or None if it has no room."""
    try:
        return pick_gpus(_usable_gpus(node, _Request(pool, count, standings), [], others), count)
    except Refusal:
        return None


def pick_gpus(free: Sequence[int], count: int, had: Sequence[int] = (), spoken_for: Collection[int] = ()) -> list[int]:
    """The same GPUs as before; else an aligned run, since neighbours share a PCIe switch or a socket; else any."""
    if len(had) == count and set(had) <= set(free):
        return list(had)
    runs = [run for first in free if first % count == 0 and set(run := range(first, first + count)) <= set(free)]
    if runs:
        return list(min(runs, key=lambda run: (-len(set(run) & set(had)), sum(gpu in spoken_for for gpu in run))))
    return sorted(sorted(free, key=lambda gpu: (gpu not in had, gpu in spoken_for))[:count])


def _usable_gpus(node: Node, request: _Request, had: Sequence[int], others: Mapping[str, Place]) -> list[int]:
    """The free GPUs. If those are too few, then also the emptiest of those that have memory left for it."""
    owners = defaultdict[int, list[str]](list)
    # A processor can be shared freely.
    for replica, place in ({} if node.gpu_vendor == "cpu" else others).items():
        for gpu in place["gpus"].get(node.name, []):
            owners[gpu].append(pool_of(replica))
    count, share, total = request.count, request.share_of(request.pool), node.gpu_count or len(owners) + request.count
    used = {gpu: sum(map(request.share_of, pools)) for gpu, pools in owners.items() if request.pool not in pools}
    roomy = sorted((gpu for gpu in used if not (share and overfills_a_gpu(used[gpu] + share))), key=used.__getitem__)
    usable = [gpu for gpu in range(total) if gpu not in owners or (gpu in had and gpu in roomy)]
    usable += [gpu for gpu in roomy if gpu not in usable][: max(count - len(usable), 0)]
    if len(usable) < count:
        users = sorted({pool for pools in owners.values() for pool in pools})
        have = f"{listing(users)} {'have' if len(users) > 1 else 'has'} {len(owners)} of the {total}"
        fix = "Give them different `hosts`, share the node through `gpus_per_node`, or `rackrail remove` one."
        if used and (taken := min(used.values())) < 1 and share < 1:
            fix += (
                f" To share a GPU, their gpu-memory-utilization must add up to {MOST_SHARED} at most, "
                f"but the values are {taken:g} and {share:g}. "
                "Lower one. A model that does not generate text gets a small share once its `task` is known."
            )
        raise refusal(f"it needs {count} GPUs on {node.name}, but {have}", fix)
    return sorted(usable)
