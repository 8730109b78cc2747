"""Where a service's front door runs, where it leads, and what it lets a request ask for."""

from collections.abc import Mapping, Sequence

from ...module_utils.base.names import service_of
from ...module_utils.contracts.door import Door, RouterSpec
from ...module_utils.contracts.release import api_servers
from ...module_utils.discovery import Facts
from ...module_utils.door.front_door import DoorState
from ...module_utils.relay.admission import ENGINE_FLAGS, Limits
from ...module_utils.relay.media import veiled
from ..base.problems import refusal
from ..base.vaulted import Vaulted
from ..engines.vllm.flags import media_domains
from ..settings.cluster import Cluster
from ..topology import ports
from ..topology.nodes import Node
from ..topology.placement import door_hosts
from .exposure import certified_names
from .node_group import NodeGroup


def door_of(groups: Sequence[NodeGroup], cluster: Cluster) -> Door:
    """It lists every replica. Their supervisors say which of them are ready."""
    first = groups[0]
    name, service = service_of(first.name), first.service
    hosts = door_hosts(name, cluster, {group.name: group.placement for group in groups})
    if name not in cluster.door_hosts and first.connector != "moriio" and _is_redundant(groups):
        hosts = list(dict.fromkeys([*hosts, *_second_door(groups, cluster)]))
    router: RouterSpec | None = None
    if first.connector:
        discovery = first.discovery if first.connector == "moriio" else None
        router = {"policy": service.balance, "connector": first.connector, "discovery": discovery}
        if discovery and hosts != [first.placement.head]:
            what = f"MoRI-IO's engines announce themselves to one router, on {first.placement.head}"
            raise refusal(what, "Leave it out, or use connector: nixl.", "door_hosts")

    def engines(*roles: str | None) -> list[str]:
        return [server for group in groups if group.role in roles for server in api_servers(group.probe())]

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
    if service.cors_origins:
        door["origins"] = list(service.cors_origins)
    if first.routes is not None:
        door["routes"] = first.routes
    return door


def _certified_names(name: str, doors: Sequence[Node], nodes: Mapping[str, Node], cluster: Cluster) -> list[str]:
    """If a door's node is outside --limit, the names in the door's record are kept."""
    tls = cluster.endpoints[name].tls
    if tls in (None, True) and not all(node.facts for node in doors):
        records = _records(name, nodes)
        if records and (names := records[0].get("names")):
            return names
    return certified_names(tls, doors, cluster)


def _records(name: str, nodes: Mapping[str, Node]) -> list[Door]:
    states = door_states(name, {host: node.facts for host, node in nodes.items() if node.facts})
    return [state["door"] for state in states.values() if state["door"]]


def _second_door(groups: Sequence[NodeGroup], cluster: Cluster) -> list[str]:
    """The next head on which the port is free. A second door keeps the service up if the first one's node fails."""
    first = groups[0]
    name, port = service_of(first.name), first.service.port
    records = _records(name, first.nodes)
    for group in groups:
        host, facts = group.placement.head, group.nodes[group.placement.head].facts
        if facts:
            is_free = holds_port(name, port, facts) or not ports.is_listening(facts, port)
        else:
            # For a node outside --limit, only the door's record tells.
            is_free = not (records and records[0]["port"] == port) or host in dict(records[0]["hosts"])
        if is_free and host not in first.placement.hosts and ports.claimants(cluster, host, port) == [name]:
            return [host]
    return []


def _is_redundant(groups: Sequence[NodeGroup]) -> bool:
    """Whether the service can do without its first replica's nodes."""
    elsewhere = (group for group in groups if set(group.placement.hosts).isdisjoint(groups[0].placement.hosts))
    return {group.role for group in elsewhere} == {group.role for group in groups}


def door_notices(
    name: str, groups: Sequence[NodeGroup], door: Door, cluster: Cluster, *, is_certified_anew: bool
) -> list[str]:
    notices = []
    hosts = [host for host, __ in door["hosts"]]
    if len(hosts) == 1 and _is_redundant(groups) and name not in cluster.door_hosts:
        why = "MoRI-IO has one router" if groups[0].connector == "moriio" else f"port {door['port']} is taken elsewhere"
        notices.append(f"{name} has one front door, on {hosts[0]}, and is down without that node: {why}.")
    if "names" in door and cluster.endpoints[name].tls is None and is_certified_anew:
        notices.append(
            f"{name} has a front door on a node with a public address, so it speaks TLS. "
            f"Its clients must trust {cluster.authority_copy}. `tls: false` turns TLS off."
        )
    return notices


def door_states(name: str, facts: Mapping[str, Facts]) -> dict[str, DoorState]:
    return {host: found["doors"][name] for host, found in facts.items() if name in found["doors"]}


def holds_port(name: str, port: int, facts: Facts) -> bool:
    state = facts["doors"].get(name)
    # With no record, a run was cut off while it changed the door.
    return bool(state and state["is_open"] and (state["door"] is None or state["door"]["port"] == port))


def door_url(door: Door, host: str, cluster: Cluster) -> str:
    scheme, name = "https" if door["tls"] else "http", cluster.url_host(host) if host in cluster.hosts else host
    return f"{scheme}://{name}:{door['port']}"


def limits_of(group: NodeGroup) -> Limits:
    service = group.service
    domains = media_domains(service.args) if service.media_domains is None else service.media_domains
    return {
        "sequences": service.most_sequences,
        "scored_tokens": service.prompt_logprobs_limit,
        "schema_properties": service.schema_limit,
        "media_domains": sorted(set(map(_listed, domains))),
        "engine_flags": [flag for flag in ENGINE_FLAGS if service.args.get(flag)],
        "vocabulary": group.vocabulary,
    }


def _listed(domain: object) -> str:
    name = str(domain).lower()
    return veiled(name) if isinstance(domain, Vaulted) and name != "*" else name
