"""Which of a service's hosts each replica gets. A replica keeps as many of those that it had as it can."""

import heapq
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

from ...module_utils.base.names import filled_up, pool_of, replica_number
from ...module_utils.contracts.membership import Place

# Each replica's hosts, the head first.
Replicas = Mapping[str, Sequence[str]]


@dataclass(frozen=True)
class Division:
    """`count` replicas of `nodes` nodes each. `slots` says how many may be on each host, in the order of indexes."""

    count: int
    nodes: int
    slots: Mapping[str, int]


def deal(
    name: str, division: Division, before: Mapping[str, Place], busy: Counter[str], gaps: Collection[str]
) -> Replicas:
    """`busy` counts the GPUs that other services have on each host. The hosts in `gaps` are taken before idle ones."""
    size, slots, load = division.nodes, division.slots, Counter[str]()
    order = {host: position for position, host in enumerate(slots) if slots[host]}
    dealt: dict[str, list[str]] = {replica: [] for replica in _names(name, division.count, size, order, before)}

    def had(replica: str) -> list[str]:
        place = before.get(replica)
        hosts = [host for host in place["gpus"] if host in order] if place else []
        return sorted(hosts, key=lambda host: (place is None or host != place["head"], order[host]))

    def turn_of(host: str) -> tuple[bool, int, int, int, str]:
        return load[host] >= slots[host], load[host], -busy[host] if host in gaps else busy[host], order[host], host

    # Replicas that can stay whole choose first, then those that lose or gain a host.
    for replica in sorted(dealt, key=lambda replica: len(had(replica)) != size):
        dealt[replica] = [host for host in had(replica) if load[host] < slots[host]][:size]
        load.update(dealt[replica])
    idlest = sorted(map(turn_of, order))
    for hosts in (hosts for hosts in dealt.values() if len(hosts) < size):
        # At most len(hosts) of these are the replica's own already.
        candidates = [heapq.heappop(idlest)[-1] for __ in range(size)]
        added = [host for host in candidates if host not in hosts][: size - len(hosts)]
        load.update(added)
        for host in candidates:
            heapq.heappush(idlest, turn_of(host))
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
