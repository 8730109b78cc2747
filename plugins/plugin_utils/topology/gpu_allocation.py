"""How a service's hosts are dealt to its replicas, and how many of a node's GPUs each replica gets."""

import heapq
from collections import Counter
from collections.abc import Collection, Mapping, Sequence

from ...module_utils.base.names import filled_up, pool_of, replica_number
from ...module_utils.contracts.membership import Place
from ..base.problems import refusal
from ..settings.cluster import Cluster
from ..settings.service import Service
from .nodes import Node

Replicas = Mapping[str, Sequence[str]]


def replica_hosts(
    name: str, service: Service, nodes: Sequence[Node], before: Mapping[str, Place], busy: Counter[str]
) -> Replicas:
    """Each replica's hosts, the head first. A replica keeps as many of those that it had as it can.

    `busy` counts the replicas of other services on each host.
    """
    size = _nodes_per_replica(service, len(nodes))
    ordered = [node.name for node in sorted(nodes, key=lambda node: node.index)]
    order = {host: position for position, host in enumerate(ordered)}
    dealt: dict[str, list[str]] = {replica: [] for replica in _names(name, service.replicas, size, order, before)}
    most, load = -(-service.replicas * size // len(nodes)), Counter[str]()

    def had(replica: str) -> list[str]:
        place = before.get(replica)
        hosts = [host for host in place["gpus"] if host in order] if place else []
        return sorted(hosts, key=lambda host: (place is None or host != place["head"], order[host]))

    # Replicas that can stay whole choose first, then those that lose or gain a host.
    for replica in sorted(dealt, key=lambda replica: len(had(replica)) != size):
        dealt[replica] = [host for host in had(replica) if load[host] < most][:size]
        load.update(dealt[replica])
    idlest = sorted((load[host], busy[host], order[host], host) for host in ordered)
    for hosts in (hosts for hosts in dealt.values() if len(hosts) < size):
        # At most len(hosts) of these are the replica's own already.
        candidates = [heapq.heappop(idlest) for __ in range(size)]
        added = [host for *__, host in candidates if host not in hosts][: size - len(hosts)]
        load.update(added)
        for *__, host in candidates:
            heapq.heappush(idlest, (load[host], busy[host], order[host], host))
        hosts.extend(sorted(added, key=order.__getitem__))
        hosts[1:] = sorted(hosts[1:], key=order.__getitem__)
    return dealt


def _names(pool: str, count: int, size: int, hosts: Collection[str], before: Mapping[str, Place]) -> list[str]:
    """When `replicas` is lowered, first drop the replicas whose nodes have left, then the highest-numbered ones."""

    def can_stay(replica: str) -> bool:
        return len(before[replica]["gpus"]) == size and all(host in hosts for host in before[replica]["gpus"])

    had = sorted(
        (name for name in before if pool_of(name) == pool), key=lambda name: (not can_stay(name), replica_number(name))
    )
    return filled_up(pool, had, count)


def _nodes_per_replica(service: Service, nodes: int) -> int:
    replicas, gpus = service.replicas, service.layout.gpus if service.layout else 0
    if replicas > 1 and gpus and service.gpus_per_node and gpus % service.gpus_per_node == 0:
        size = gpus // service.gpus_per_node
        if nodes % size == 0 and replicas * size >= nodes:
            return size
    if nodes % replicas and replicas < nodes:
        even = ", ".join(str(count) for count in range(1, nodes + 1) if nodes % count == 0)
        raise refusal(f"{nodes} nodes do not divide among {replicas} replicas", f"These do: {even}.", "replicas")
    return max(nodes // replicas, 1)


def gpus_per_node(name: str, cluster: Cluster, nodes: Mapping[str, Node], hosts_of: Mapping[str, Replicas]) -> int:
    """What the service asks for. Services that give no number split equally the GPUs that the others leave."""
    service, members = cluster.services[name], [nodes[host] for host in cluster.service_hosts[name]]
    counts = {node.gpu_count: node.name for node in reversed(members) if node.gpu_count}
    fewest, size = min(counts, default=None), len(next(iter(hosts_of[name].values())))
    if service.gpus_per_node:
        if fewest and service.gpus_per_node > fewest:
            raise refusal(f"{counts[fewest]} has only {fewest} GPUs", f"Use {fewest} or fewer.", "gpus_per_node")
        return service.gpus_per_node
    if len(counts) > 1:
        found = ", ".join(f"{host} has {count}" for count, host in counts.items())
        raise refusal(f"its nodes differ in their GPUs: {found}", f"Mend the node, or set gpus_per_node: {fewest}.")
    gpus = service.layout.gpus if service.layout else 0
    if gpus and (fewest or gpus % size == 0):
        return min(gpus, fewest or gpus) if size == 1 else fewest or gpus // size
    if fewest is None:
        raise refusal("with no host to ask, the number of GPUs is unknown", "Set rackrail_gpu_count.")
    if members[0].gpu_vendor == "cpu":
        return fewest

    claimed, sharers = Counter[str](), Counter[str]()
    for other, replicas in hosts_of.items():
        for hosts in replicas.values():
            claim = _claim(cluster.services[other], len(hosts))
            claimed.update(dict.fromkeys(hosts, claim))
            if not claim:
                sharers.update(hosts)
    return max(min((fewest - claimed[node.name]) // sharers[node.name] for node in members if sharers[node.name]), 1)


def _claim(service: Service, nodes: int) -> int:
    return service.gpus_per_node or -(-(service.layout.gpus if service.layout else 0) // nodes)
