"""Wanted against actual, for one replica: whether it restarts, as which release, and what to go back to."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Mapping
from typing import Any

from ...module_utils.base import paths
from ...module_utils.base.names import service_of
from ...module_utils.discovery import Facts
from ...module_utils.engine.screening import hidden_names
from ...module_utils.service import releases
from ...module_utils.service.releases import Proven, ServiceState
from ...module_utils.supervision.state import FAILED, SERVING
from ..base.problems import listing
from ..serving.node_group import Group
from ..serving.ray_cluster import RayGroup
from ..serving.release_spec import probe_of, release_outline, release_spec
from ..serving.replica import Launch
from ..settings.cluster import Cluster
from . import model_files
from .model_files import screened
from .restart_reasons import needs_newer_supervisor, spec_changes

States = Mapping[str, ServiceState]


def replica_work(
    launch: Launch | RayGroup, next_number: int, cluster: Cluster, facts: Mapping[str, Facts], copies: Mapping[str, str]
) -> dict[str, Any]:
    """`copies` has the digest of each file in the controller's credentials."""
    name, placement, probe = launch.name, launch.placement, probe_of(launch)
    states = {host: found["services"][name] for host, found in facts.items() if name in found["services"]}
    specs = {host: release_spec(launch, host, facts[host]) for host in placement.hosts if host in facts}
    outlines = {host: release_outline(launch, host, spec) for host, spec in specs.items()}
    own = [states[host] for host in specs if host in states]
    leaving = [host for host in states if host not in placement.gpus]

    roots = model_files.roots_of(launch.service, launch.model_path) if isinstance(launch, Launch) else []
    staying = {host: states[host] for host in specs if host in states}
    new_files = screened(model_files.restart_reason(roots, staying, facts), launch.service)

    numbers = {state["release"] for state in own}
    reasons = [
        reason
        for host, outline in outlines.items()
        for reason in spec_changes(states[host]["spec"] if host in states else None, outline)
    ]
    reasons += [new_files] if new_files else []
    reasons += [reason for state in own for reason in needs_newer_supervisor(launch, state)]
    unchanged = len(numbers) == 1 and not reasons
    number = numbers.pop() if unchanged else next_number
    if service_of(name) == cluster.on_trial and number not in map(last_settled, own):
        probe["provisional"] = True

    token_copy, tokens = cluster.token_copy(name), _secrets(paths.RAY_TOKEN, specs, states)
    new_token = launch.ray_has_tokens and is_unsettled(tokens)
    new_group_token = is_unsettled(_secrets(paths.GROUP_TOKEN, specs, states))

    running = [host for host, state in states.items() if state["engine"]["active"] and _phase(state) != FAILED]
    restart = bool(specs) and (not unchanged or new_token or new_group_token or set(running) != set(specs))
    if restart and not reasons:
        is_whole = len(numbers) == 1 and set(running) == set(specs)
        reasons = ["its nodes need a new token" if is_whole else "it does not run on all of its nodes"]
    trial = restart or any(number != last_settled(state) for state in own)
    former_hosts = _proven_hosts(states, launch)
    absent = [
        host for host in dict.fromkeys([*placement.hosts, *former_hosts]) if host in cluster.hosts and host not in facts
    ]
    fallback = fallback_of(states, number)
    lost = fallback and model_files.lost_fallback(fallback["release"], roots, staying, facts)
    # A value that has become a secret moves out of release.json, with no restart.
    is_exposed = unchanged and not absent and any(states[host]["hidden"] != hidden_names(specs[host]) for host in specs)
    steps = {
        "records": model_files.records_to_write(roots, list(specs), number, states, facts),
        "share_token": launch.ray_has_tokens and bool(specs) and (new_token or tokens != {copies.get(token_copy)}),
        "share_group_token": new_group_token,
        "stage": restart or is_exposed or any(_lacks_unit(facts[host]) for host in specs),
        "restart": restart,
        "outage": restart and bool(running),
        "trial": trial,
        "accept": trial or any(not _is_accepted(state, number, probe) for state in own),
        "leaving": leaving,
        "blocker": limit_blocker(service_of(name), absent) if absent and (trial or leaving) else None,
    }
    if held := held_by(placement.hosts, states, facts):
        steps = {**dict.fromkeys(steps, False), "records": {}, "leaving": [], "blocker": None}
    return {
        **steps,
        "reasons": list(dict.fromkeys(reasons)) if steps["outage"] else [],
        "held": held,
        "hosts": list(specs),
        "strays": [host for host in former_hosts if host not in cluster.hosts],
        "release": number,
        "specs": specs,
        "outlines": outlines,
        "probe": probe,
        "log_patterns": launch.spelt.log_patterns if isinstance(launch, Launch) else [],
        "work_folder": launch.work_folder if isinstance(launch, RayGroup) else None,
        # A replica outside --limit cannot be asked, so assume that it is serving.
        "serving": facts.keys().isdisjoint(placement.hosts) or is_serving(states, facts),
        "in_the_way": {},
        "retire": {},
        "rails": {},
        "bystanders": [],
        "head": placement.head,
        "prover": None if held else next(iter(specs), None),
        "token_copy": token_copy,
        "fallback": None if lost else fallback,
        "lost_fallback": screened(lost or None, launch.service),
        "new_files": new_files,
        "unread_file": None if new_files else screened(model_files.doubt(roots, staying, facts), launch.service),
    }


def limit_blocker(name: str, absent: Collection[str]) -> str:
    return (
        f"services.{name}: its nodes start and change together, and this run leaves out {listing(absent)}. "
        "The service was not touched.\n  Run again without --limit, or add --skip-tags service to prepare hosts only."
    )


def held_by(hosts: Iterable[str], states: States, facts: Mapping[str, Facts]) -> list[str]:
    """Those of a replica's hosts that are in maintenance. Of one outside the run, its peers know."""
    told = {host for state in states.values() if state["supervisor"] for host in state["supervisor"]["maintenance"]}
    return [host for host in hosts if (facts[host]["maintenance"] if host in facts else host in told)]


def latest_proven(states: States) -> Proven | None:
    records = (state["proven"] for state in states.values() if state["proven"])
    return max(records, key=lambda record: record["release"], default=None)


def is_serving(states: States, facts: Mapping[str, Facts]) -> bool:
    latest = latest_proven(states)
    hosts = [host for host, __ in latest["probe"]["nodes"] if host in facts] if latest else []
    own = (states.get(host) for host in hosts)
    return bool(hosts) and all(state and state["engine"]["active"] and _phase(state) == SERVING for state in own)


def runs_a_trial(state: ServiceState) -> bool:
    return state["release"] != last_settled(state)


def last_settled(state: ServiceState) -> int | None:
    return next((own["release"] for own in releases.settled(state["proven"])), None)


def _phase(state: ServiceState) -> str | None:
    return state["supervisor"]["phase"] if state["supervisor"] else None


def _is_accepted(state: ServiceState, number: int | None, probe: Mapping[str, Any]) -> bool:
    proven = state["proven"]
    is_recorded = proven and (proven["release"], proven["probe"], proven["stopped"]) == (number, probe, False)
    return bool(is_recorded) and state["engine"]["enabled"]


def _proven_hosts(states: States, launch: Group) -> list[str]:
    """Where the last proven release runs, by the names that those nodes have now."""
    names = {node.address: node.name for node in launch.nodes.values()}
    nodes = (node for state in states.values() if state["proven"] for node in state["proven"]["probe"]["nodes"])
    return list(dict.fromkeys(host if host in launch.nodes else names.get(address, host) for host, address in nodes))


def _secrets(secret: str, hosts: Collection[str], states: States) -> set[str | None]:
    return {states[host]["secrets"].get(secret) if host in states else None for host in hosts}


def is_unsettled(digests: Collection[str | None]) -> bool:
    return len(digests) > 1 or None in digests


def _lacks_unit(facts: Facts) -> bool:
    return facts["files"][str(paths.UNITS / releases.UNIT_TEMPLATE)] != releases.UNIT_TEXT


def fallback_of(states: States, number: int | None) -> dict[str, Any] | None:
    """The last proven release, if all of its nodes are here and the operator has not stopped it."""
    proven = latest_proven(states)
    latest = next(iter(releases.settled(proven)), None)
    if proven is None or latest is None or proven["stopped"] or latest["release"] == number:
        return None
    hosts = [host for host, __ in latest["probe"]["nodes"]]
    if not all(host in states and last_settled(states[host]) == latest["release"] for host in hosts):
        return None
    return {**latest, "hosts": hosts}
