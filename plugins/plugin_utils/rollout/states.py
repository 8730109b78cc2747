"""What the nodes' reports say of a replica: whether it serves, and which release it can go back to."""

from collections.abc import Collection, Iterable, Mapping

from ...module_utils.base.names import service_of
from ...module_utils.contracts.release import Accepted, Common, Proven, hosts_of
from ...module_utils.discovery import Facts
from ...module_utils.service import releases
from ...module_utils.service.releases import ServiceState
from ...module_utils.supervision.state import RUNNING, SERVING
from ..topology.gpu_allocation import overfills_a_gpu
from ..topology.nodes import Node

# One replica's state on each of its hosts.
States = Mapping[str, ServiceState]
# By replica.
Found = Mapping[str, States]


def held_by(hosts: Iterable[str], states: States, facts: Mapping[str, Facts]) -> list[str]:
    """Those of a replica's hosts that are in maintenance. For one outside --limit, its peers' supervisors know."""
    told = {host for state in states.values() if state["supervisor"] for host in state["supervisor"]["maintenance"]}
    return [host for host in hosts if (_is_out(facts[host]) if host in facts else host in told)]


def in_maintenance(facts: Mapping[str, Facts]) -> list[str]:
    return [host for host, found in facts.items() if _is_out(found)]


def _is_out(facts: Facts) -> bool:
    return facts["maintenance"] or facts["is_being_upgraded"]


def latest_proven(states: States) -> Proven | None:
    records = (state["proven"] for state in states.values() if state["proven"])
    return max(records, key=lambda record: record["release"], default=None)


def is_serving(states: States, facts: Mapping[str, Facts]) -> bool:
    latest = latest_proven(states)
    hosts = [host for host in hosts_of(latest["probe"]) if host in facts] if latest else []
    members = (states.get(host) for host in hosts)
    return bool(hosts) and all(state and takes_requests(state) for state in members)


def takes_requests(state: ServiceState) -> bool:
    return state["engine"]["active"] and phase_of(state) == SERVING and not state["is_behind"]


def runs_unsettled(state: ServiceState) -> bool:
    return state["release"] != last_settled(state)


def last_settled(state: ServiceState) -> int | None:
    return next((accepted["release"] for accepted in releases.settled(state["proven"])), None)


def phase_of(state: ServiceState) -> str | None:
    return state["supervisor"]["phase"] if state["supervisor"] else None


def must_be_shared(digests: Collection[str | None]) -> bool:
    """Whether some nodes have none, or they differ."""
    return len(digests) > 1 or None in digests


def fallback_of(states: States, number: int | None) -> Accepted | None:
    """The last proven release, if all of its nodes are here and the operator has not stopped it."""
    proven = latest_proven(states)
    latest = next(iter(releases.settled(proven)), None)
    if proven is None or latest is None or proven["stopped"] or latest["release"] == number:
        return None
    hosts = hosts_of(latest["probe"])
    if not all(host in states and last_settled(states[host]) == latest["release"] for host in hosts):
        return None
    return latest


def states_by_replica(facts: Mapping[str, Facts]) -> dict[str, dict[str, ServiceState]]:
    states: dict[str, dict[str, ServiceState]] = {}
    for host, found in facts.items():
        for replica, state in found["services"].items():
            states.setdefault(replica, {})[host] = state
    return states


def is_running(state: ServiceState) -> bool:
    return bool(state["engine"]["active"] and state["supervisor"] and state["supervisor"]["phase"] in RUNNING)


def collides(spec: Common | None, state: ServiceState, neighbours: Collection[ServiceState] = ()) -> bool:
    """Whether that replica has the spec's ports, or a GPU where it and its `neighbours` leave too little memory."""
    had = state["spec"]
    if not (spec and had and state["engine"]["active"]):
        return False
    running = [other["spec"] for other in neighbours if other["spec"] and other["engine"]["active"]] or [had]

    def is_full(gpu: int) -> bool:
        shares = (
            one["gpu_memory"]["share"] if one["gpu_memory"] else 1 for one in (spec, *running) if gpu in one["gpus"]
        )
        return overfills_a_gpu(sum(shares))

    return any(map(is_full, set(spec["gpus"]) & set(had["gpus"]))) or spec["watch_port"] == had["watch_port"]


def replicas_found(service: str, facts: Mapping[str, Facts]) -> dict[str, dict[str, ServiceState]]:
    return {replica: states for replica, states in states_by_replica(facts).items() if service_of(replica) == service}


def running_on(node: Node) -> list[str]:
    return [name for name, state in (node.facts["services"] if node.facts else {}).items() if is_running(state)]
