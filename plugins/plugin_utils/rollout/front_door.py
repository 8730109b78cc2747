"""Wanted against actual, for a service's front door on each of its nodes."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from typing import cast

from ...module_utils.base.system import digest
from ...module_utils.contracts.door import Door, Secrets
from ...module_utils.contracts.roster import door_subject
from ...module_utils.discovery import Facts
from ...module_utils.door.front_door import DoorState
from ..serving.authority import is_good
from ..serving.door import door_states, door_url, holds_port
from ..serving.exposure import authority_of
from ..settings.cluster import Cluster
from ..topology import ports
from ..topology.occasion import returned
from .edits import door_edits
from .model import DoorChange
from .states import must_be_shared

# The settings of a door that clients notice, apart from its keys and its certificate.
_FACE = ("port", "keyed", "tls", "names", "origins", "body_limit", "limits")


def door_change(
    wanted: Door, states: Mapping[str, DoorState], hosts: Sequence[str], stale: Collection[str]
) -> DoorChange:
    """While replicas change, the door leads to their old places too, and stays open on the nodes that it leaves."""
    door = wanted.copy()
    for had in filter(None, (state["door"] for state in states.values())):
        kept = [pair for pair in had["hosts"] if pair[0] in hosts and pair[0] not in dict(door["hosts"])]
        door["hosts"] = door["hosts"] + [pair for pair in kept if _is_open(states.get(pair[0]), wanted)]
        door["engines"] = list(dict.fromkeys(door["engines"] + had["engines"]))
        if wanted["prefill"]:
            door["prefill"] = list(dict.fromkeys(door["prefill"] + had["prefill"]))
    runs_on = {host for host, __ in door["hosts"]}

    def is_done(host: str) -> bool:
        state, runs_here = states.get(host), host in runs_on
        lacks_router = runs_here and door["router"] and not (state and state["has_router"])
        is_same = state and (state["door"], state["runs_here"]) == (door, runs_here) and state["is_current"]
        return bool(is_same and not lacks_router and host not in stale)

    return DoorChange(
        hosts=hosts,
        transitional=door,
        transitional_on=[host for host in hosts if not is_done(host)],
        final=wanted,
        final_on=hosts if door != wanted else [],
        leaving=[host for host in states if host not in hosts],
        is_whole=runs_on <= set(hosts),
    )


def deployed_door(
    name: str, wanted: Door, cluster: Cluster, facts: Mapping[str, Facts], credentials: Mapping[str, str]
) -> DoorChange:
    """Every node of the service has the key and the record, so that any can verify, and the door can move."""
    states, given, key_copy = door_states(name, facts), cluster.endpoints[name].api_key.first, cluster.key_copy(name)
    # The first that has a key gives it to the others, and one that has been away may have a revoked one.
    away = returned(facts)
    hosts = sorted((host for host in cluster.endpoint_hosts(name) if host in facts), key=away.__contains__)
    for host, __ in wanted["hosts"]:
        if host in facts and not holds_port(name, wanted["port"], facts[host]):
            ports.require_unused(host, facts[host], wanted["port"])
    keys = {states[host]["key"] if host in states else None for host in hosts}
    keys |= {digest(given)} if isinstance(given, str) else set()
    new_key = wanted["keyed"] and must_be_shared(keys)
    known = {host: states[host] for host in hosts if host in states}
    outdated = _outdated_secrets(wanted, cluster.door_secrets[name], known, authority_of(facts))
    # A certificate that is issued goes to all nodes, since each node needs a copy to verify the doors.
    issues = "names" in wanted and bool(outdated or len(known) < len(hosts))
    stale = [host for host in hosts if new_key or issues or host not in states or host in outdated]
    stale += [host for host in hosts if door_subject(name) in facts[host]["roster"]["behind"] and host not in stale]
    current = {host: state for host, state in known.items() if host not in away} or known
    is_rekeyed = isinstance(given, str) and any(state["key"] != digest(given) for state in current.values())
    valid = {*map(digest, cluster.door_secrets[name]["keys"]), *([digest(given)] if isinstance(given, str) else keys)}
    lacks_key = hosts and wanted["keyed"] and (new_key or keys != {credentials.get(key_copy)})
    return replace(
        door_change(wanted, states, hosts, stale),
        new_secrets="transitional",
        key_to_share=key_copy if lacks_key else None,
        needs_certificate=issues,
        secrets_change=is_rekeyed or any(host in current for host in outdated),
        revokes=wanted["keyed"] and any(not valid.issuperset(state["each_key"]) for state in current.values()),
        lagging=[host for host in stale if host in away],
        is_moved=len(known) < len(hosts) or any(state["door"] != wanted for state in known.values()),
        has_stale_hosts=bool(stale),
        edits=next(([*door_edits(had, wanted)] for state in current.values() if (had := state["door"])), []),
    )


def held_back(name: str, change: DoorChange, facts: Mapping[str, Facts]) -> DoorChange | None:
    """Change an open door's port, keys, TLS and limits last, so that a failed update leaves them. None if they stay."""
    states = {host: state for host, state in door_states(name, facts).items() if state["door"] and host in change.hosts}
    had = next(
        (state["door"] for host, state in states.items() if state["is_open"] and host not in change.lagging), None
    )
    if not had or (not change.secrets_change and _face(had) == _face(change.final)):
        return None
    # It stays on its old nodes, since another program may have the old port on a new one.
    addresses = dict(change.transitional["hosts"])
    hosts = [[host, addresses.get(host, address)] for host, address in had["hosts"] if host in states]
    behind = {key: value for key, value in change.transitional.items() if key not in _FACE}
    door = cast("Door", {**behind, **_face(had), "hosts": hosts})
    stale = [host for host, state in states.items() if state["door"] != door or not state["is_current"]]
    held = replace(change, transitional=door, transitional_on=stale, final_on=change.hosts, new_secrets="final")
    return replace(held, is_whole=change.is_whole and not change.lagging)


def _face(door: Door) -> dict[str, object]:
    return {key: value for key, value in door.items() if key in _FACE}


def address_notices(name: str, door: Door, cluster: Cluster, facts: Mapping[str, Facts]) -> list[str]:
    """An address that goes away is an outage for the clients that use it."""
    hosts = [host for host, __ in door["hosts"]]
    away = returned(facts)
    states = sorted(door_states(name, facts).items(), key=lambda pair: pair[0] in away)
    had = next((state["door"] for __, state in states if state["door"]), None)
    if not had:
        return []
    gone = [host for host, __ in had["hosts"] if host not in hosts]
    if gone or (had["port"], had["tls"]) != (door["port"], door["tls"]):
        old, new = door_url(had, (gone or [had["hosts"][0][0]])[0], cluster), door_url(door, hosts[0], cluster)
        return [f"{name} no longer answers at {old} once this is deployed. Its clients need {new}."]
    return []


def _is_open(state: DoorState | None, wanted: Door) -> bool:
    return bool(state and state["is_open"] and state["door"] and state["door"]["port"] == wanted["port"])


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
