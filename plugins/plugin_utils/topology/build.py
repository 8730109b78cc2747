"""The hosts' plan and each group's place, on which a deployment and an export both build."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace

from ...module_utils.base.names import pool_of
from ...module_utils.contracts.membership import Place, StoredMap
from ...module_utils.contracts.roster import blank_state
from ...module_utils.discovery import Facts
from ..metal.plan import MetalPlan, plan_machines
from ..settings.cluster import Cluster
from .membership import Membership, recall, updated
from .nodes import Node, plan_nodes, require_known_indexes
from .occasion import Occasion, drained, returned
from .placement import Placement, leftovers, place_services
from .ports import PORTS_PER_SERVICE
from .repair import moved
from .standing import Standing, standing_of
from .strays import Strays, strays_in, without
from .surge import Surge, place_surges


@dataclass(frozen=True)
class Topology:
    """`facts` are those that the hosts will show once their drivers are there, less the `strays`.

    `found` has those too. A repair lets the `relieved` replicas serve until their successors do, and has moved no
    replica of the services that are `left_alone`. The `surges`, by service, last only for this run and are not stored.
    """

    machines: Mapping[str, MetalPlan]
    facts: dict[str, Facts]
    remembered: Membership
    nodes: dict[str, Node]
    standings: dict[str, Standing]
    placements: dict[str, Placement]
    leftovers: dict[str, Place]
    notices: list[str]
    occasion: Occasion
    found: Mapping[str, Facts]
    strays: Strays
    relieved: Strays
    before_repair: Mapping[str, Place]
    left_alone: Collection[str]
    surges: Mapping[str, Surge] = field(default_factory=dict)

    def with_surges(self, wanted: Mapping[str, str], cluster: Cluster, unhealthy: Collection[str]) -> "Topology":
        """`wanted` has the only replica of each service that would be down during its update."""
        places = {name: placed.place() for name, placed in self.placements.items()}
        usable = {host: node for host, node in self.nodes.items() if not node.is_out and host not in unhealthy}
        return replace(self, surges=place_surges(wanted, cluster, usable, self.leftovers | places))

    def membership(self, cluster: Cluster) -> Membership:
        """A service that --limit leaves unplaced, or that the run leaves alone, keeps the places that it has."""
        unplaced = {name for name in cluster.services if name in self.left_alone or not cluster.is_parked(name)}
        placements = {name: placed for name, placed in self.placements.items() if pool_of(name) not in self.left_alone}
        unplaced -= set(map(pool_of, placements))
        places = {name: place for name, place in self.remembered.services.items() if pool_of(name) in unplaced}
        settled = {name: placed.place() for name, placed in placements.items() if not placed.is_provisional}
        places |= self.leftovers | settled
        members = {name: node.member() for name, node in self.nodes.items() if node.hostname}
        return updated(self.remembered, members, places)

    def of_pool(self, pool: str) -> dict[str, Placement]:
        return {replica: placed for replica, placed in self.placements.items() if pool_of(replica) == pool}


def build_topology(
    cluster: Cluster,
    found: Mapping[str, Facts],
    other_maps: Mapping[str, StoredMap | None] | None = None,
    occasion: Occasion = Occasion(),  # noqa: B008 - It is frozen.
    left_alone: Collection[str] = (),
) -> Topology:
    found = {host: _once_adopted(seen) if host in cluster.adopted else seen for host, seen in found.items()}
    machines = plan_machines(cluster, found, occasion.purpose, occasion.focus)
    found = {host: machine.facts for host, machine in machines.items()}
    stored = {**(other_maps or {}), **{host: seen["membership"] for host, seen in found.items()}}
    stored |= dict.fromkeys(cluster.adopted)
    remembered = recall(stored, cluster.hosts, returned(found))
    remembered = replace(remembered, cluster=cluster.id, planned_from=cluster.credentials.inventory.name)
    require_known_indexes(cluster, found, stored, remembered)
    strays = strays_in(found, remembered.services, returned(found))
    facts = without(found, strays)
    unproved = [host for host, seen in facts.items() if seen["is_being_upgraded"]]
    nodes = plan_nodes(cluster, facts, remembered, {*occasion.down, *occasion.evacuated, *drained(facts), *unproved})
    wanted = [name for name in cluster.services if not cluster.is_parked(name)]
    standings = {name: standing_of(name, cluster, nodes, remembered.services) for name in wanted}

    start, relieved = remembered, Strays()
    if occasion.evacuated:
        movable = {name: standing for name, standing in standings.items() if name not in left_alone}
        places = moved(remembered.services, occasion.evacuated, _door_hosts(cluster, facts), cluster, nodes, movable)
        start, relieved = replace(remembered, services=places), _relieved(facts, places, occasion.evacuated)
        facts = without(facts, relieved)
        standings = {name: standing_of(name, cluster, nodes, places) for name in wanted}
    placements, notices = place_services(cluster, nodes, start, standings, is_repair=occasion.purpose == "repair")
    return Topology(
        machines=machines,
        facts=facts,
        remembered=remembered,
        nodes=nodes,
        standings=standings,
        placements=placements,
        leftovers=leftovers(cluster, nodes, remembered),
        notices=notices,
        occasion=occasion,
        found=found,
        strays=strays,
        relieved=relieved,
        before_repair=remembered.services if occasion.purpose == "repair" else {},
        left_alone=left_alone,
    )


def _door_hosts(cluster: Cluster, facts: Mapping[str, Facts]) -> dict[str, list[str]]:
    doors = {name: state["door"] for seen in facts.values() for name, state in seen["doors"].items()}
    # MoRI-IO's engines announce themselves to one router, which must be on the first head.
    kept = {name: door for name, door in doors.items() if door and not (door["router"] and door["router"]["discovery"])}
    return {pool: list(dict(door["hosts"])) for name, door in kept.items() for pool in cluster.pools(name)}


def _relieved(facts: Mapping[str, Facts], places: Mapping[str, Place], evacuated: Collection[str]) -> Strays:
    """Those that move whole, and so need not stop before their successors start."""

    def moves_whole(replica: str, host: str) -> bool:
        spec = facts[host]["services"][replica]["spec"]
        return spec is not None and places[replica]["gpus"].keys().isdisjoint(dict(spec["group"]["nodes"]))

    strays = strays_in(facts, places, set(evacuated)).items()
    return {host: names for host, replicas in strays if (names := [one for one in replicas if moves_whole(one, host)])}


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
        "roster": blank_state(),
    }
