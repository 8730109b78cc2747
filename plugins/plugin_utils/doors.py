"""Where a service's front door runs and leads, and what must be done for that on each node."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from typing import Any

from ..module_utils.discovery import Facts
from ..module_utils.door.description import Door, Router
from ..module_utils.door.front_door import DoorState
from ..module_utils.names import service_of
from ..module_utils.system import digest
from .groups import Group, Port
from .placement import door_hosts
from .problems import refusal
from .ray_settings import RayCluster
from .service_work import is_unsettled
from .settings import Cluster


def door_of(launches: Sequence[Group], cluster: Cluster) -> Door:
    """It lists every replica. Their supervisors say which of them are ready."""
    first = launches[0]
    name, service = service_of(first.name), first.service
    hosts = door_hosts(name, cluster, {launch.name: launch.placement for launch in launches})
    router: Router | None = None
    # The router asks vLLM's own server to render a prompt, and Ray Serve does not pass that on.
    can_route = service.balance != "least_busy" and first.executor != "ray_serve"
    if first.connector or (len(launches) > 1 and can_route):
        discovery = first.discovery if first.connector == "moriio" else None
        router = {"policy": service.balance, "connector": first.connector, "discovery": discovery}
        if discovery and hosts != [first.placement.head]:
            what = f"MoRI-IO's engines announce themselves to one router, on {first.placement.head}"
            raise refusal(what, "Leave it out, or use connector: nixl.", "door_hosts")

    def engines(*roles: str | None) -> list[str]:
        return [f"{own.head_address}:{own.port(Port.ENGINE)}" for own in launches if own.role in roles]

    door: Door = {
        "hosts": [[host, str(first.nodes[host].address)] for host in hosts],
        "port": service.port,
        "engines": engines(None, "decode"),
        "prefill": engines("prefill"),
        "supervised": True,
        "keyed": service.api_key.first is not False,
        "tls": service.tls is not None,
        "body_limit": service.body_limit,
        "router": router,
    }
    if isinstance(service, RayCluster):
        door["routes"] = sorted(app.route for app in service.apps.values())
    return door


def door_states(name: str, facts: Mapping[str, Facts]) -> dict[str, DoorState]:
    return {host: found["doors"][name] for host, found in facts.items() if name in found["doors"]}


def door_steps(
    wanted: Door, states: Mapping[str, DoorState], hosts: Collection[str], stale: Collection[str]
) -> dict[str, Any]:
    """While replicas change, the door leads to their old places too, and stays open on the nodes that it leaves."""
    meanwhile = wanted.copy()
    for had in filter(None, (state["door"] for state in states.values())):
        kept = [pair for pair in had["hosts"] if pair[0] in hosts and pair[0] not in dict(meanwhile["hosts"])]
        meanwhile["hosts"] = meanwhile["hosts"] + [pair for pair in kept if _is_open(states.get(pair[0]), wanted)]
        meanwhile["engines"] = list(dict.fromkeys(meanwhile["engines"] + had["engines"]))
        if wanted["prefill"]:
            meanwhile["prefill"] = list(dict.fromkeys(meanwhile["prefill"] + had["prefill"]))

    def is_done(host: str) -> bool:
        state, runs_here = states.get(host), any(host == own for own, __ in meanwhile["hosts"])
        lacks_router = runs_here and meanwhile["router"] and not (state and state["has_router"])
        is_same = state and (state["door"], state["runs_here"]) == (meanwhile, runs_here) and state["is_current"]
        return bool(is_same and not lacks_router and host not in stale)

    return {
        "meanwhile": meanwhile,
        "meanwhile_on": [host for host in hosts if not is_done(host)],
        "is_whole": all(host in hosts for host, __ in meanwhile["hosts"]),
        "final": wanted,
        "final_on": list(hosts) if meanwhile != wanted else [],
        "leaving": [host for host in states if host not in hosts],
    }


def _is_open(state: DoorState | None, wanted: Door) -> bool:
    return bool(state and state["is_open"] and state["door"] and state["door"]["port"] == wanted["port"])


def door_work(
    name: str, wanted: Door, cluster: Cluster, facts: Mapping[str, Facts], copies: Mapping[str, str]
) -> dict[str, Any]:
    """Every node of the service has the key and the record, so that any can verify, and the door can move."""
    states, given = door_states(name, facts), cluster.endpoints[name].api_key.first
    hosts = [host for host in cluster.endpoint_hosts(name) if host in facts]
    for host, __ in wanted["hosts"]:
        if host in facts:
            _require_free_port(wanted["port"], host, facts[host], states.get(host))
    keys = {states[host]["key"] if host in states else None for host in hosts}
    keys |= {digest(given)} if isinstance(given, str) else set()
    new_key = wanted["keyed"] and is_unsettled(keys)
    secrets = digest(cluster.door_secrets[name])
    stale = [host for host in hosts if new_key or host not in states or states[host]["secrets"] != secrets]
    return {
        **door_steps(wanted, states, hosts, stale),
        "hosts": hosts,
        "key_copy": cluster.key_copy(name),
        "share_key": bool(hosts) and wanted["keyed"] and (new_key or keys != {copies.get(cluster.key_copy(name))}),
        "changes": bool(stale) or any(states[host]["door"] != wanted for host in hosts),
    }


def _require_free_port(port: int, host: str, facts: Facts, state: DoorState | None) -> None:
    listening = facts["network"]["listening_ports"]
    # With no record, a run was cut off while it changed the door.
    is_ours = state and state["is_open"] and (state["door"] is None or state["door"]["port"] == port)
    if port in listening and not is_ours:
        free = next(other for other in range(8000, 20000) if other not in listening)
        raise refusal(f"another program listens on port {port} of {host}", f"Stop it, or use {free}.", "port")


def planned_ports(host: str, rollouts: Mapping[str, Any]) -> list[int]:
    doors = (own["door"]["meanwhile"] for own in rollouts.values() if own["door"])
    return [door["port"] for door in doors if any(host == own for own, __ in door["hosts"])]


def other_ports(host: str, facts: Facts, rollouts: Mapping[str, Any]) -> list[int]:
    """Of the front doors on a node that this plan leaves alone, or removes only at its end."""
    planned = {name for name, own in rollouts.items() if own["door"] and host not in own["door"]["leaving"]}
    others = (state for name, state in facts["doors"].items() if name not in planned)
    return [state["door"]["port"] for state in others if state["door"] and state["runs_here"]]
