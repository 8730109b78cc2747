"""The hosts' plan and each group's place, on which a deployment and an export both build."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

from ...module_utils.base.names import pool_of
from ...module_utils.discovery import Facts
from ..metal.plan import MetalPlan, plan_machines
from ..settings.cluster import Cluster
from .membership import Membership, recall
from .nodes import Node, plan_nodes, require_known_indexes
from .placement import PORTS_PER_SERVICE, Placement, place_services


@dataclass(frozen=True)
class Arrangement:
    """`facts` are those that the hosts will show once their drivers are there."""

    machines: Mapping[str, MetalPlan]
    facts: dict[str, Facts]
    remembered: Membership
    nodes: dict[str, Node]
    placements: dict[str, Placement]

    def of_pool(self, pool: str) -> dict[str, Placement]:
        return {replica: placed for replica, placed in self.placements.items() if pool_of(replica) == pool}


def arrange(
    cluster: Cluster, found: Mapping[str, Facts], other_maps: Mapping[str, Mapping[str, Any] | None] | None = None
) -> Arrangement:
    found = {host: _once_adopted(own) if host in cluster.adopted else own for host, own in found.items()}
    machines = plan_machines(cluster, found)
    facts = {host: machine.facts for host, machine in machines.items()}
    stored = {**(other_maps or {}), **{host: own["membership"] for host, own in facts.items()}}
    stored |= dict.fromkeys(cluster.adopted)
    remembered = recall(stored, cluster.hosts)
    remembered = replace(remembered, cluster=cluster.id, planned_from=cluster.credentials.inventory.name)
    require_known_indexes(cluster, facts, stored, remembered)
    nodes = plan_nodes(cluster, facts, remembered)
    return Arrangement(machines, facts, remembered, nodes, place_services(cluster, nodes, remembered))


def _once_adopted(facts: Facts) -> Facts:
    """What a node will show when its old cluster's services have left it."""
    freed = {state["door"]["port"] for state in facts["doors"].values() if state["door"] and state["is_open"]}
    if facts["webui"] and facts["webui"]["port"]:
        freed.add(facts["webui"]["port"])
    for replica, place in (facts["membership"] or {}).get("services", {}).items():
        if replica in facts["services"]:
            freed.update(range(place["first_port"], place["first_port"] + PORTS_PER_SERVICE))
    network = facts["network"].copy()
    network["listening_ports"] = [port for port in network["listening_ports"] if port not in freed]
    return {
        **facts,
        "network": network,
        "membership": None,
        "authority": None,
        "services": {},
        "doors": {},
        "webui": None,
    }
