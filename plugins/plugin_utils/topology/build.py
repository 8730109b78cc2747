"""The hosts' plan and each group's place, on which a deployment and an export both build."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

from ...module_utils.base.names import pool_of
from ...module_utils.contracts.membership import Place, StoredMap
from ...module_utils.discovery import Facts
from ..metal.plan import MetalPlan, plan_machines
from ..settings.cluster import Cluster
from .membership import Membership, recall, updated
from .nodes import Node, plan_nodes, require_known_indexes
from .placement import Placement, leftovers, place_services
from .ports import PORTS_PER_SERVICE
from .standing import Standing, standing_of


@dataclass(frozen=True)
class Topology:
    """`facts` are those that the hosts will show once their drivers are there."""

    machines: Mapping[str, MetalPlan]
    facts: dict[str, Facts]
    remembered: Membership
    nodes: dict[str, Node]
    standings: dict[str, Standing]
    placements: dict[str, Placement]
    leftovers: dict[str, Place]
    notices: list[str]

    def membership(self, cluster: Cluster) -> Membership:
        """A service that --limit leaves unplaced keeps the places that it has."""
        unplaced = {name for name in cluster.services if not cluster.is_parked(name)}
        unplaced -= set(map(pool_of, self.placements))
        places = {name: place for name, place in self.remembered.services.items() if pool_of(name) in unplaced}
        settled = {name: placed.place() for name, placed in self.placements.items() if not placed.is_provisional}
        places |= self.leftovers | settled
        members = {name: node.member() for name, node in self.nodes.items() if node.hostname}
        return updated(self.remembered, members, places)

    def of_pool(self, pool: str) -> dict[str, Placement]:
        return {replica: placed for replica, placed in self.placements.items() if pool_of(replica) == pool}


def build_topology(
    cluster: Cluster, found: Mapping[str, Facts], other_maps: Mapping[str, StoredMap | None] | None = None
) -> Topology:
    found = {host: _once_adopted(seen) if host in cluster.adopted else seen for host, seen in found.items()}
    machines = plan_machines(cluster, found)
    facts = {host: machine.facts for host, machine in machines.items()}
    stored = {**(other_maps or {}), **{host: seen["membership"] for host, seen in facts.items()}}
    stored |= dict.fromkeys(cluster.adopted)
    remembered = recall(stored, cluster.hosts)
    remembered = replace(remembered, cluster=cluster.id, planned_from=cluster.credentials.inventory.name)
    require_known_indexes(cluster, facts, stored, remembered)
    nodes = plan_nodes(cluster, facts, remembered)
    wanted = (name for name in cluster.services if not cluster.is_parked(name))
    standings = {name: standing_of(name, cluster, nodes, remembered.services) for name in wanted}
    placements, notices = place_services(cluster, nodes, remembered, standings)
    left = leftovers(cluster, nodes, remembered)
    return Topology(machines, facts, remembered, nodes, standings, placements, left, notices)


def _once_adopted(facts: Facts) -> Facts:
    """What a node will show when its old cluster's services have left it."""
    freed = {state["door"]["port"] for state in facts["doors"].values() if state["door"] and state["is_open"]}
    if facts["webui"] and facts["webui"]["port"]:
        freed.add(facts["webui"]["port"])
    places = facts["membership"]["services"] if facts["membership"] else {}
    for replica, place in places.items():
        if replica in facts["services"]:
            freed.update(range(place["first_port"], place["first_port"] + PORTS_PER_SERVICE))
    listening = [port for port in facts["network"]["listening_ports"] if port not in freed]
    return {
        **facts,
        "network": {**facts["network"], "listening_ports": listening},
        "membership": None,
        "authority": None,
        "services": {},
        "doors": {},
        "webui": None,
    }
