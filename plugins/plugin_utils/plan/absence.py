"""What a run says of the nodes that it had to do without."""

from collections.abc import Iterator, Mapping

from ...module_utils.base.names import pool_of
from ...module_utils.contracts.maintenance import BY_THE_WATCH
from ...module_utils.contracts.release import hosts_of
from ...module_utils.discovery import Facts
from ..base import access
from ..base.problems import Problem, Refusal, describe, listing
from ..rollout.states import latest_proven, states_by_replica
from ..settings.cluster import Cluster
from ..topology.build import Topology
from ..topology.occasion import Occasion, drained, peers_in


def unreachable(down: Mapping[str, str]) -> Refusal:
    """For a run that cannot go on without them."""
    return Refusal(
        *(
            Problem(f"the node is unreachable: {why}", f"Nothing was changed. {access.fix_for(why)}", "", host, False)
            for host, why in down.items()
        )
    )


def broken(refused: Refusal, facts: Mapping[str, Facts], occasion: Occasion) -> dict[str, str]:
    """The drained nodes that alone keep a plan from being made, as one with a lost NIC does. Empty if there is more."""

    def is_at_fault(problem: Problem) -> bool:
        record = facts[problem.host]["maintenance_record"] if problem.host in facts else None
        return record is not None and (record["cause"] == BY_THE_WATCH or not problem.bad_input)

    culprits = {problem.host: f"it is drained, and {problem.what}" for problem in refused.problems}
    is_needed = len(culprits) == len(facts) or (
        occasion.purpose == "upgrade" and not culprits.keys().isdisjoint(occasion.focus)
    )
    return culprits if all(map(is_at_fault, refused.problems)) and not is_needed else {}


def notices(topology: Topology) -> Iterator[str]:
    for host, why in topology.occasion.down.items():
        if host in peers_in(topology.facts):
            outlook = "If it misses new keys or a new release, it serves nobody until it has them."
        else:
            outlook = (
                "It has no watchdog of this version, so it would serve with its old keys. Deploy as soon as it returns."
            )
        yield f"{host} is left out: {why}. {outlook}"
    for host, found in topology.facts.items():
        if (behind := found["roster"]["behind"]) and not found["maintenance"]:
            yield f"{host} has missed a change, and needs to catch up: {listing(behind)}."
    yield from moves(topology)


def moves(topology: Topology) -> Iterator[str]:
    found = states_by_replica(topology.found) if topology.before_repair else {}
    for replica, had in topology.before_repair.items():
        if not (place := topology.placements.get(replica)):
            continue
        # A repair that has failed halfway has already stored the new place. The last proven release has the old one.
        proven = latest_proven(found.get(replica, {}))
        ran_on = hosts_of(proven["probe"]) if proven and pool_of(replica) not in topology.left_alone else []
        hosts = ran_on if not set(ran_on).isdisjoint(topology.occasion.evacuated) else list(had["gpus"])
        if set(hosts) != place.gpus.keys():
            old = listing(host for host in hosts if host not in place.gpus)
            new = listing(host for host in place.gpus if host not in hosts)
            yield f"{replica} moves from {old} to {new}."


def failure(cluster: Cluster, topology: Topology) -> str | None:
    """With which the run ends, once it has done all that it can. A repair is content if no replica is left behind."""
    occasion, out = topology.occasion, drained(topology.facts, topology.occasion.broken)
    if occasion.purpose == "repair":
        return describe(list(_unrepaired(cluster, topology))) or None
    problems = (
        Problem(
            f"the node could not be reached, and was left as it is: {why}",
            "Deploy again when it is back. `rackrail repair` moves its replicas to free GPUs. Once you "
            "`rackrail drain` it, deployments succeed without it.",
            host=host,
        )
        for host, why in occasion.down.items()
        if host not in out
    )
    return describe(list(problems)) or None


def _unrepaired(cluster: Cluster, topology: Topology) -> Iterator[Problem]:
    occasion = topology.occasion
    for replica, place in topology.placements.items():
        if lost := [host for host in place.hosts if host in occasion.evacuated]:
            why = f"no node in service has {place.gpus_per_node} GPUs free for it"
            what = f"{replica} cannot leave {listing(lost)}, since {why}"
            fix = (
                "Fix the node, or add one to the service's `hosts`. "
                "If `replicas` is a number, the hosts that it does not need are spares."
            )
            if pool_of(replica) not in topology.left_alone:
                yield Problem(what, fix, cluster.setting_of(pool_of(replica)))
    for name in (name for name in cluster.endpoints if not cluster.is_parked(name)):
        given = cluster.door_hosts.get(name)
        if given and set(given) <= occasion.down.keys():
            what = f"no client can reach it, since its only front doors are on {listing(given)}"
            yield Problem(what, "Fix the node, or change `door_hosts` and deploy.", cluster.setting_of(name))
    for host, why in occasion.down.items():
        if host not in occasion.evacuated and host not in drained(topology.facts, occasion.broken):
            fix = f"Fix SSH access to it, or move its replicas with `rackrail repair {host}`."
            yield Problem(f"it still answers its peers, but not this machine: {why}", fix, host=host)
