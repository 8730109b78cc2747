"""Moving replicas off dead or unfit nodes, to GPUs that are free. No other replica makes way for them."""

from collections import Counter
from collections.abc import Collection, Mapping

from ...module_utils.base.names import pool_of, replica_number
from ...module_utils.contracts.membership import Place
from ..settings.cluster import Cluster
from .nodes import Node
from .placement import free_gpus
from .standing import Standing


def moved(
    places: Mapping[str, Place],
    evacuated: Collection[str],
    doors: Mapping[str, Collection[str]],
    cluster: Cluster,
    nodes: Mapping[str, Node],
    standings: Mapping[str, Standing],
) -> dict[str, Place]:
    """All places, after the moves for which there is room. `doors` has the hosts of each pool's front door.

    A service with the fewest whole replicas chooses first, so that one spare does the most good.
    """
    after = dict(places)
    waiting = [name for name, place in places.items() if pool_of(name) in standings and _lost(place, evacuated)]

    def urgency(replica: str) -> tuple[int, str, int]:
        whole = (name for name, place in after.items() if not _lost(place, evacuated))
        return sum(pool_of(name) == pool_of(replica) for name in whole), pool_of(replica), replica_number(replica)

    while waiting:
        waiting.remove(replica := min(waiting, key=urgency))
        candidates = [nodes[host] for host in cluster.service_hosts[pool_of(replica)] if host not in evacuated]
        usable = [node for node in candidates if node.facts and not node.is_out]
        if gpus := _replacement(replica, after, evacuated, usable, standings):
            had = after[replica]
            after[replica] = {**had, "gpus": gpus, "head": had["head"] if had["head"] in gpus else next(iter(gpus))}
            # Clients have that node's URL, so its door stays, and works again when the node does.
            if had["head"] not in gpus and had["head"] in doors.get(pool_of(replica), ()):
                after[replica]["doors"] = list(dict.fromkeys([*had.get("doors", ()), had["head"]]))
    return after


def _lost(place: Place, evacuated: Collection[str]) -> list[str]:
    return [host for host in place["gpus"] if host in evacuated]


def _replacement(
    replica: str,
    places: Mapping[str, Place],
    evacuated: Collection[str],
    usable: Collection[Node],
    standings: Mapping[str, Standing],
) -> dict[str, list[int]] | None:
    """Its GPUs by host, with a new host for each that it has lost. None if there are too few."""
    place, pool = places[replica], pool_of(replica)
    others = {name: other for name, other in places.items() if name != replica}
    siblings = Counter(host for name, other in others.items() if pool_of(name) == pool for host in other["gpus"])
    busy = Counter(host for other in others.values() for host, gpus in other["gpus"].items() for __ in gpus)
    count, found = len(place["gpus"][place["head"]]), {}
    for node in sorted(usable, key=lambda node: (siblings[node.name], busy[node.name], node.index)):
        # A processor, or a small model's share of a GPU, always has room. A second replica there would add nothing.
        is_pointless = siblings[node.name] and (node.gpu_vendor == "cpu" or standings[pool].is_small)
        if (
            node.name not in place["gpus"]
            and not is_pointless
            and (gpus := free_gpus(node, pool, count, standings, others))
        ):
            found[node.name] = gpus
    lost = _lost(place, evacuated)
    kept = {host: gpus for host, gpus in place["gpus"].items() if host not in lost}
    return kept | dict(list(found.items())[: len(lost)]) if len(found) >= len(lost) else None
