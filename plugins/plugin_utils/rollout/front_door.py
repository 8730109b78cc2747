"""Where a service's front door runs and leads, and what must be done for that on each node."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from typing import Any

from ...module_utils.base.names import service_of
from ...module_utils.base.system import digest
from ...module_utils.contracts.door import Door, Router, Secrets
from ...module_utils.discovery import Facts
from ...module_utils.door.front_door import DoorState
from ..base.problems import refusal
from ..serving.authority import is_good
from ..serving.door_limits import limits_of
from ..serving.exposure import authority_of, certified_names
from ..serving.node_group import Group, Port
from ..settings.cluster import Cluster
from ..settings.ray_cluster import RayCluster
from ..topology.nodes import Node
from ..topology.placement import door_hosts
from .replica import is_unsettled

# What a client can tell of a door, beside its keys and its certificate.
_FACE = ("port", "keyed", "tls", "names", "body_limit", "limits")


def door_of(launches: Sequence[Group], cluster: Cluster) -> Door:
    """It lists every replica. Their supervisors say which of them are ready."""
    first = launches[0]
    name, service = service_of(first.name), first.service
    hosts = door_hosts(name, cluster, {launch.name: launch.placement for launch in launches})
    if name not in cluster.door_hosts and first.connector != "moriio":
        hosts = [*hosts, *_second_door(launches, cluster)]
    router: Router | None = None
    if first.connector:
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
        "tls": bool(service.tls),
        "body_limit": service.body_limit,
        "limits": limits_of(first),
        "balance": service.balance,
        "router": router,
    }
    if names := _certified_names(name, [first.nodes[host] for host in hosts], first.nodes, cluster):
        door["tls"], door["names"] = True, names
    if isinstance(service, RayCluster):
        door["routes"] = sorted(app.route for app in service.apps.values())
    return door


def _certified_names(name: str, doors: Sequence[Node], nodes: Mapping[str, Node], cluster: Cluster) -> list[str]:
    """Of a door's node outside --limit, only the record on the others tells."""
    tls = cluster.endpoints[name].tls
    if tls in (None, True) and not all(node.facts for node in doors):
        states = door_states(name, _facts_of(nodes))
        if had := next((state["door"] for state in states.values() if state["door"]), None):
            return had.get("names") or certified_names(tls, doors, cluster)
    return certified_names(tls, doors, cluster)


def _facts_of(nodes: Mapping[str, Node]) -> dict[str, Facts]:
    return {host: node.facts for host, node in nodes.items() if node.facts}


def _second_door(launches: Sequence[Group], cluster: Cluster) -> list[str]:
    """So that no one node takes a service of several replicas with it: the next head on which the port is free."""
    first = launches[0]
    name, port = service_of(first.name), first.service.port
    taken = {
        host
        for other, service in cluster.endpoints.items()
        if other != name and service.port == port
        for host in cluster.door_hosts.get(other) or cluster.endpoint_hosts(other)
    }
    taken |= {str(cluster.webui.host)} if cluster.webui and cluster.webui.port == port else set()
    records = [state["door"] for state in door_states(name, _facts_of(first.nodes)).values() if state["door"]]
    if records and records[0]["port"] == port:
        # Whether the port is free on a node outside --limit, only the record tells.
        taken |= {host for host, node in first.nodes.items() if not node.facts} - dict(records[0]["hosts"]).keys()
    for launch in launches if _is_redundant(launches) else ():
        host, facts = launch.placement.head, launch.nodes[launch.placement.head].facts
        if host not in (*first.placement.hosts, *taken) and not (facts and _is_taken(port, name, facts)):
            return [host]
    return []


def _is_redundant(launches: Sequence[Group]) -> bool:
    """Whether the service can do without its first replica's nodes."""
    elsewhere = (launch for launch in launches if set(launch.placement.hosts).isdisjoint(launches[0].placement.hosts))
    return {launch.role for launch in elsewhere} == {launch.role for launch in launches}


def door_notices(name: str, launches: Sequence[Group], work: Mapping[str, Any], cluster: Cluster) -> list[str]:
    door, notices = work["final"], []
    hosts = [host for host, __ in door["hosts"]]
    if len(hosts) == 1 and _is_redundant(launches) and name not in cluster.door_hosts:
        why = (
            "MoRI-IO has one router" if launches[0].connector == "moriio" else f"port {door['port']} is taken elsewhere"
        )
        notices.append(f"{name} has one door, on {hosts[0]}, and is down without that node: {why}.")
    if "names" in door and cluster.endpoints[name].tls is None and work["issues"]:
        notices.append(
            f"{name} has a door on a node with a public address, so it speaks TLS. "
            f"Its clients must trust {cluster.authority_copy}. `tls: false` declines."
        )
    return notices


def address_notices(name: str, door: Door, cluster: Cluster, facts: Mapping[str, Facts]) -> list[str]:
    """An address that goes away is an outage for the clients that use it."""
    hosts = [host for host, __ in door["hosts"]]
    had = next((state["door"] for state in door_states(name, facts).values() if state["door"]), None)
    gone = [host for host, __ in (had["hosts"] if had else ()) if host not in hosts]
    if had and (gone or (had["port"], had["tls"]) != (door["port"], door["tls"])):
        old, new = _url(had, (gone or [had["hosts"][0][0]])[0], cluster), _url(door, hosts[0], cluster)
        return [f"{name} no longer answers at {old} once this is deployed. Its clients need {new}."]
    return []


def _url(door: Door, host: str, cluster: Cluster) -> str:
    scheme, name = "https" if door["tls"] else "http", cluster.url_host(host) if host in cluster.hosts else host
    return f"{scheme}://{name}:{door['port']}"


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
        "is_held_back": False,
        "issues": False,
        "unreached": [],
    }


def hold_back(
    name: str, work: Mapping[str, Any], turns: Mapping[str, dict[str, Any]], facts: Mapping[str, Facts]
) -> dict[str, Any]:
    """What clients know of a door that is open changes last, so that a failed update leaves it as it was.

    Until then, only the nodes that have its record can ask through it.
    """
    states = {
        host: state for host, state in door_states(name, facts).items() if state["door"] and host in work["hosts"]
    }
    had = next((state["door"] for state in states.values() if state["is_open"]), None)
    if not (had and any(turn["trial"] for turn in turns.values())):
        return dict(work)
    face = {key: value for key, value in had.items() if key in _FACE}
    if not work["secrets_change"] and face == {key: value for key, value in work["final"].items() if key in _FACE}:
        return dict(work)
    # The old port may be another's on a node that had no door.
    addresses = dict(work["meanwhile"]["hosts"])
    meanwhile = {
        **{key: value for key, value in work["meanwhile"].items() if key not in _FACE},
        **face,
        "hosts": [[host, addresses.get(host, at)] for host, at in had["hosts"] if host in states],
    }
    for turn in turns.values():
        if turn["head"] not in states:
            turn |= {"through_door": False, "proves_pair": False}
    return {
        **work,
        "meanwhile": meanwhile,
        "meanwhile_on": [
            host for host in states if states[host]["door"] != meanwhile or not states[host]["is_current"]
        ],
        "final_on": work["hosts"],
        "is_held_back": True,
        "last_proof": next(replica for replica in reversed(list(turns)) if turns[replica]["trial"]),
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
        if host in facts and _is_taken(wanted["port"], name, facts[host]):
            free = next(port for port in range(8000, 20000) if port not in facts[host]["network"]["listening_ports"])
            raise refusal(
                f"another program listens on port {wanted['port']} of {host}", f"Stop it, or use {free}.", "port"
            )
    keys = {states[host]["key"] if host in states else None for host in hosts}
    keys |= {digest(given)} if isinstance(given, str) else set()
    new_key = wanted["keyed"] and is_unsettled(keys)
    known = {host: states[host] for host in hosts if host in states}
    outdated = _outdated_secrets(wanted, cluster.door_secrets[name], known, authority_of(facts))
    # A certificate that is issued goes to all nodes, since each trusts the doors by its own copy.
    issues = "names" in wanted and bool(outdated or len(known) < len(hosts))
    stale = [host for host in hosts if new_key or issues or host not in states or host in outdated]
    is_rekeyed = isinstance(given, str) and any(state["key"] != digest(given) for state in known.values())
    secrets_change = is_rekeyed or bool(outdated)
    is_moved = len(known) < len(hosts) or any(state["door"] != wanted for state in known.values())
    return {
        **door_steps(wanted, states, hosts, stale),
        "hosts": hosts,
        "key_copy": cluster.key_copy(name),
        "share_key": bool(hosts) and wanted["keyed"] and (new_key or keys != {copies.get(cluster.key_copy(name))}),
        "changes": bool(stale) or is_moved,
        "issues": issues,
        "secrets_change": secrets_change,
        "only_keys_change": secrets_change and not is_moved,
        "unreached": [host for host, __ in wanted["hosts"] if secrets_change and host not in facts],
    }


def _outdated_secrets(
    wanted: Door, secrets: Secrets, states: Mapping[str, DoorState], authority: str | None
) -> list[str]:
    if "names" not in wanted:
        return [host for host, state in states.items() if state["secrets"] != digest(secrets)]
    certificates = {state["certificate"] for state in states.values()}
    is_certified = len(certificates) == 1 and is_good(next(iter(certificates)), authority, wanted["names"])
    return [
        host for host, state in states.items() if not is_certified or state["other_keys"] != digest(secrets["keys"])
    ]


def _is_taken(port: int, name: str, facts: Facts) -> bool:
    state = facts["doors"].get(name)
    # With no record, a run was cut off while it changed the door.
    is_ours = state and state["is_open"] and (state["door"] is None or state["door"]["port"] == port)
    return port in facts["network"]["listening_ports"] and not is_ours


def planned_ports(host: str, rollouts: Mapping[str, Any]) -> list[int]:
    doors = (own["door"][when] for own in rollouts.values() if own["door"] for when in ("meanwhile", "final"))
    return [door["port"] for door in doors if any(host == own for own, __ in door["hosts"])]


def other_ports(host: str, facts: Facts, rollouts: Mapping[str, Any]) -> list[int]:
    """Of the front doors on a node that this plan leaves alone, or removes only at its end."""
    planned = {name for name, own in rollouts.items() if own["door"] and host not in own["door"]["leaving"]}
    others = (state for name, state in facts["doors"].items() if name not in planned)
    return [state["door"]["port"] for state in others if state["door"] and state["runs_here"]]
