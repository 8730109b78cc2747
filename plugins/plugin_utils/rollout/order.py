"""The order in which a service's replicas change."""

from __future__ import annotations

import graphlib
import itertools
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Any

from ...module_utils.base.names import pool_of, role_of, service_of
from ...module_utils.discovery import Facts
from ...module_utils.service.releases import ServiceState
from ..base.problems import listing, refusal
from ..serving.ray_cluster import RayGroup
from ..serving.replica import Launch
from ..settings.cluster import Cluster
from .replica import limit_blocker, replica_work

Work = dict[str, Any]
Found = Mapping[tuple[str, str], ServiceState]
_CACHE_FLAGS = ("--dtype", "--kv-cache-dtype")


def rollout(
    launches: Sequence[Launch | RayGroup],
    door: Work,
    cluster: Cluster,
    facts: Mapping[str, Facts],
    copies: Mapping[str, str],
) -> dict[str, Work]:
    """The service role's variables for each replica, first to last."""
    name = service_of(launches[0].name)
    found = replicas_found(name, facts)
    number = max((state["highest_release"] for state in found.values()), default=0) + 1
    work = {launch.name: replica_work(launch, number, cluster, facts, copies) for launch in launches}
    work = {replica: work[replica] for replica in sorted(work, key=lambda own: not _can_go_first(own, work, found))}
    first, last = work[next(iter(work))], work[next(reversed(work))]
    cleared = _displaced(work, found) | _unmatched(work, found)
    first["in_the_way"] = _by_host(cleared, found)
    # They serve, or at least keep their releases, until all has gone well.
    last["retire"] = _by_host({replica for __, replica in found if replica not in work}, found)
    serving = {replica for replica, own in work.items() if own["serving"]}
    serving |= {replica for (__, replica), state in found.items() if replica not in work and state["engine"]["active"]}
    take_turns(work, serving - cleared, cleared)

    if absent := _missed_hosts(name, work, door, cluster, facts):
        work[launches[0].name]["blocker"] = limit_blocker(name, absent)
    for pool in cluster.pools(name):
        held = [own["held"] for replica, own in work.items() if pool_of(replica) == pool]
        if all(held):
            first["blocker"] = (
                f"{cluster.setting_of(pool)}: it has no replica without {listing(held[0])}, which is in maintenance. "
                f"The service was not touched.\n  Run `rackrail resume {held[0][0]}`, or leave it out of `hosts`."
            )
    return work


def _can_go_first(replica: str, work: Mapping[str, Work], found: Found) -> bool:
    """One that is down anyway, and in nobody's way, serves while the others take their turns."""
    own = work[replica]
    is_in_the_way = any(
        collides(own["specs"].get(host), state) for (host, name), state in found.items() if name != replica
    )
    return bool(own["trial"] and not own["serving"] and not is_in_the_way)


def _unmatched(work: Mapping[str, Work], found: Found) -> set[str]:
    """Pools exchange a KV cache only with the same engine, model and types, so a change to those is for all at once."""

    def kind(spec: Mapping[str, Any]) -> list[object]:
        types = [value for flag, value in itertools.pairwise(spec["serve"] or ()) if flag in _CACHE_FLAGS]
        return [spec["engine"], spec["model"], types]

    return {
        replica
        for (host, replica), state in found.items()
        if role_of(replica) and replica in list(work)[1:] and work[replica]["restart"] and state["engine"]["active"]
        if state["spec"] and (spec := work[replica]["specs"].get(host))
        if kind(spec) != kind(state["spec"]) or work[replica]["new_files"]
    }


def take_turns(work: Mapping[str, Work], serving: set[str], cleared: Collection[str] = ()) -> None:
    """Note for each replica what else serves during its turn."""
    roles = set(map(role_of, work))
    for replica, own in work.items():
        own["stopped"] = sorted(other for other in cleared if other != replica and other not in serving)
        own["has_company"] = roles <= set(map(role_of, serving - {replica}))
        if replica in cleared:
            own["fallback"] = None
        if not own["held"]:
            serving = serving | {replica}
        # A prefill replica can be asked through the door only once a decode replica is there too.
        own["through_door"] = roles <= set(map(role_of, serving))
        own["proves_pair"] = own["through_door"] and role_of(replica) is not None


def _missed_hosts(
    name: str, work: Mapping[str, Work], door: Work, cluster: Cluster, facts: Mapping[str, Facts]
) -> list[str]:
    """The hosts outside --limit without which the door or several replicas cannot change."""
    led_to, wanted = (len(door[when]["engines"] + door[when]["prefill"]) for when in ("meanwhile", "final"))
    # A replica that is to go may be on any host.
    loses_replicas = led_to > wanted or any(own["retire"] for own in work.values())
    changes = len(work) > 1 and any(own["trial"] or own["leaving"] for own in work.values())
    # A key that has leaked cannot wait for a node that is down.
    is_urgent = door["only_keys_change"] and any(host in facts for host, __ in door["final"]["hosts"])
    changes = changes or (door["changes"] and not is_urgent)
    hosts = cluster.hosts if loses_replicas else cluster.endpoint_hosts(name) if changes else ()
    return [host for host in hosts if host not in facts]


def hosts_involved(work: Mapping[str, Work]) -> list[str]:
    kinds = ("hosts", "leaving", "in_the_way", "retire")
    return list(dict.fromkeys(host for own in work.values() for kind in kinds for host in own.get(kind, ())))


def rollout_notices(name: str, work: Mapping[str, Work]) -> list[str]:
    notices = [
        f"{replica} ran on {listing(own['strays'])}, which the inventory no longer has. Nothing stops it there, "
        "and its previous release cannot be put back. Take a host out of `hosts` before you delete it."
        for replica, own in work.items()
        if own["strays"]
    ]
    if any(own["blocker"] for own in work.values()):
        return notices
    notices += [
        f"{replica} is left as it is while {listing(own['held'])} is in maintenance. Run again after `rackrail resume`."
        for replica, own in work.items()
        if own["held"]
    ]
    for key, text in (
        ("unread_file", "{} has been written to. A deployment reads it, and restarts {} only if its content is new."),
        ("lost_fallback", "{} If the new release of {} fails, that replica stays stopped."),
    ):
        notices += [text.format(own[key], name) for own in work.values() if own[key]][:1]
    return notices


def outage_notices(name: str, turns: Mapping[str, Work]) -> list[str]:
    """`turns` are those of all services, since new rails stop whatever runs on a node."""
    own = [turn for replica, turn in turns.items() if service_of(replica) == name]
    stopping = [turn for turn in own if turn["outage"] or turn["in_the_way"]]
    if not stopping or any(turn["blocker"] for turn in own):
        return []
    if any("ray" in turn["probe"] for turn in stopping):
        return [f"{name} restarts. That ends the jobs which outlast its drain_timeout."]
    if any(service_of(pool) == name for turn in turns.values() for pool in turn["needs_force"]):
        return [f"{name} would have no replica serving during its restart, so a deployment needs --force."]
    if not all(turn["has_company"] for turn in stopping):
        why = "has one replica" if len(own) == 1 else "has no other replica to serve meanwhile"
        return [f"{name} {why}, so it is down from its restart until it has been verified."]
    return [f"{name} changes one replica at a time. Each first finishes the requests that it is answering."]


def replicas_found(name: str, facts: Mapping[str, Facts]) -> Found:
    states = ((host, replica, state) for host, own in facts.items() for replica, state in own["services"].items())
    return {(host, replica): state for host, replica, state in states if service_of(replica) == name}


def _by_host(replicas: Collection[str], found: Iterable[tuple[str, str]]) -> dict[str, list[str]]:
    listed: dict[str, list[str]] = {}
    for host, replica in found:
        if replica in replicas:
            listed.setdefault(host, []).append(replica)
    return listed


def collides(spec: Mapping[str, Any] | None, state: ServiceState) -> bool:
    had = state["spec"]
    if not (spec and had and state["engine"]["active"]):
        return False
    return bool(set(spec["gpus"]) & set(had["gpus"]) or spec["watch_port"] == had["watch_port"])


def _displaced(work: Mapping[str, Work], found: Found) -> set[str]:
    """Replicas that run on the GPUs or ports that an earlier one is to have. Those that are to go come last."""
    replicas = list(work)
    return {
        replica
        for (host, replica), state in found.items()
        for other in (replicas[: replicas.index(replica)] if replica in work else replicas)
        if work[other]["restart"] and collides(work[other]["specs"].get(host), state)
    }


def in_order(rollouts: Mapping[str, Work], work: Mapping[str, Work], facts: Mapping[str, Facts]) -> list[str]:
    """A service goes after those that still run on the GPUs or ports that it is to have."""
    waits_for: dict[str, list[str]] = {name: [] for name in rollouts}
    for replica, own in work.items():
        for host, spec in own["specs"].items() if own.get("restart") else ():
            holders = (service_of(other) for other, state in facts[host]["services"].items() if collides(spec, state))
            waits_for[service_of(replica)] += [
                name for name in holders if name in rollouts and name != service_of(replica)
            ]
    try:
        return list(graphlib.TopologicalSorter(waits_for).static_order())
    except graphlib.CycleError as error:
        names = sorted(set(error.args[1]))
        fix = f"Run `rackrail stop {names[0]}` first, or move one at a time."
        raise refusal(
            f"{' and '.join(names)} would each start on what the other still runs on", fix, "services"
        ) from None
