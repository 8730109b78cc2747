"""Taking a service's latest change back. It goes by what the nodes have stored, whatever the inventory now says."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Mapping
from typing import Any

from ...module_utils.base.names import pool_of, replica_number, role_of
from ...module_utils.contracts.door import Door, watch_of
from ...module_utils.discovery import Facts
from ...module_utils.service.release_artifacts import Supplies
from ...module_utils.service.releases import Accepted, Proven, ServiceState, settled, way_back
from ..base.problems import Problems, fault, listing
from ..serving.release_spec import engine_of
from .front_door import door_states, door_steps
from .model_files import require_supplies
from .order import Work, collides, hosts_involved, replicas_found, take_turns
from .replica import fallback_of, held_by, is_serving, latest_proven, runs_a_trial
from .turns import guard_turns

# By host and replica, what each node has of the previous release.
Found = Mapping[str, Mapping[str, Supplies]]
_BY_INVENTORY = "Put the inventory back as it was, and deploy."


def plan_rollback(
    name: str, facts: Mapping[str, Facts], supplies: Found | None = None, *, only_trials: bool = False
) -> dict[str, Any]:
    """The service role's variables, in the shape of the plan's `work`. `only_trials` takes no deployment back."""
    problems, plan = Problems(), dict[str, Any](services={}, rollouts={}, notices=[])
    with problems.collect(f"services.{name}"):
        _add(plan, name, facts, only_trials)
    for replica, work in plan["services"].items():
        for host in work["hosts"]:
            state, found = facts[host]["services"][replica], (supplies or {}).get(host, {}).get(replica)
            if found and state["release"] != work["release"]:
                with problems.collect(f"services.{name}"):
                    require_supplies(host, work["release"], state, found)
    problems.raise_any()
    return plan


def _add(plan: dict[str, Any], name: str, facts: Mapping[str, Facts], only_trials: bool) -> None:
    states: dict[str, dict[str, ServiceState]] = {}
    for (host, replica), state in replicas_found(name, facts).items():
        states.setdefault(replica, {})[host] = state
    proven = {replica: own for replica in states if (own := latest_proven(states[replica]))}
    serving = {replica for replica in proven if is_serving(states[replica], facts)}
    currents = {replica: max(state["release"] or 0 for state in states[replica].values()) for replica in proven}
    targets = _before_trials(proven, states, serving) if only_trials else _targets(proven, currents)
    if not targets:
        plan["rollouts"][name] = {"replicas": [], "hosts": [], "door": {}}
        return
    ordered = sorted(targets, key=lambda own: (own in serving, role_of(own) == "decode", replica_number(own)))
    work = {own: _replica_work(own, proven[own], targets[own], states[own], facts) for own in ordered}
    take_turns(work | {replica: {"held": True} for replica in proven if replica not in work}, serving)
    # Between two releases the pools may not match, so only the last turn asks them together.
    for replica in ordered[:-1]:
        if role_of(replica):
            work[replica] |= {"through_door": False, "proves_pair": False}

    doors = door_states(name, facts)
    door = next((own["door"] for own in doors.values() if own["door"]), None)
    if not door:
        raise fault("no node has the record of its front door", "Run a deployment first.")
    moved = {engine_of(proven[replica]["probe"]): engine_of(own["probe"]) for replica, own in work.items()}
    door_before, door = door, door.copy()
    door["prefill"], door["engines"] = (
        list(dict.fromkeys(moved.get(engine, engine) for engine in pool)) for pool in (door["prefill"], door["engines"])
    )
    if door != door_before and (absent := [host for host, __ in door["hosts"] if host not in facts]):
        raise fault(f"its front door is on {listing(absent)}, which this run leaves out", "Run with all of its nodes.")
    _guard(name, work, proven, door_before, facts, is_asked=only_trials)
    steps = door_steps(door, doors, list(doors), ()) | {"hosts": list(doors), "share_key": False}
    plan["services"] |= work
    plan["rollouts"][name] = {"replicas": list(work), "hosts": [*{*hosts_involved(work), *doors}], "door": steps}
    plan["notices"] += [f"{replica} is back on release {own['release']}." for replica, own in work.items()]
    plan["notices"] += [
        f"{replica} stays on release {own['release']}." for replica, own in proven.items() if replica not in work
    ]
    plan["notices"].append(f"The next deployment gives {name} what the inventory says, so put that back too.")


def _guard(
    name: str,
    work: Mapping[str, Work],
    proven: Mapping[str, Proven],
    door: Door,
    facts: Mapping[str, Facts],
    *,
    is_asked: bool,
) -> None:
    """Of the replicas outside --limit, only the door's record tells."""
    members = [pair for own in facts.values() if own["membership"] for pair in own["membership"]["hosts"].items()]
    away = {member["cluster_address"] for host, member in members if host not in facts}
    engines = {f"{name}.decode" if door["prefill"] else name: door["engines"], f"{name}.prefill": door["prefill"]}
    unseen = {
        pool: [f"{address}:{port}" for address, port in map(watch_of, own) if address in away]
        for pool, own in engines.items()
    }
    redundant = [pool for pool, count in Counter(map(pool_of, proven)).items() if count > 1 and not is_asked]
    guard_turns(work, facts, redundant, unseen)


def _before_trials(
    proven: Mapping[str, Proven], states: Mapping[str, Mapping[str, ServiceState]], serving: Collection[str]
) -> dict[str, Accepted]:
    """A trial that was cut off may have stopped a replica, and started nothing."""
    return {
        replica: settled(own)[0]
        for replica, own in proven.items()
        if settled(own) and (replica not in serving or any(map(runs_a_trial, states[replica].values())))
    }


def _targets(proven: Mapping[str, Proven], currents: Mapping[str, int]) -> dict[str, Accepted]:
    """Where each replica that took the latest change goes. If a run was cut off halfway, it has two numbers."""
    able = {replica: back for replica, own in proven.items() if (back := way_back(own, currents[replica]))}
    if not able:
        raise fault("it has no earlier release that answered correctly", "Change the inventory, and deploy.")
    newest = max(currents[replica] for replica in able)
    origins = {back["probe"]["edition"] for replica, back in able.items() if currents[replica] == newest}
    return {
        replica: back
        for replica, back in able.items()
        if currents[replica] == newest
        or (back["probe"]["edition"] in origins and proven[replica]["probe"]["edition"] not in origins)
    }


def _replica_work(
    replica: str, proven: Proven, target: Accepted, states: Mapping[str, ServiceState], facts: Mapping[str, Facts]
) -> Work:
    number, probe = target["release"], target["probe"]
    hosts = [host for host, __ in probe["nodes"]]
    if absent := [host for host, __ in (*probe["nodes"], *proven["probe"]["nodes"]) if host not in facts]:
        raise fault(f"{replica} needs {listing(absent)}, which this run leaves out", "Run with all of its nodes.")
    if held := held_by(hosts, states, facts):
        raise fault(f"{listing(held)} is in maintenance", f"Run `rackrail resume {held[0]}` first.")
    for host in hosts:
        if host not in states:
            raise fault(f"release {number} of {replica} ran on {host}, which has left that replica", _BY_INVENTORY)
        if not (spec := states[host]["spec" if states[host]["release"] == number else "previous_spec"]):
            raise fault(f"{host} no longer has release {number} of {replica}", _BY_INVENTORY)
        if spec["rails"] != (states[host]["spec"] or spec)["rails"]:
            raise fault(f"the rails of {host} have changed since release {number}", _BY_INVENTORY)
        for other, state in facts[host]["services"].items():
            if other != replica and collides(spec, state):
                raise fault(f"{other} now has the GPUs or ports of release {number} on {host}", _BY_INVENTORY)
    return {
        **dict.fromkeys(("outage", "restart", "trial", "accept"), True),
        **dict.fromkeys(("share_token", "share_group_token", "stage"), False),
        "records": {},
        "lost_fallback": None,
        "log_patterns": [],
        "held": [],
        "pending": [],
        "in_the_way": {},
        "retire": {},
        "rails": {},
        "bystanders": [],
        "blocker": None,
        "hosts": hosts,
        "leaving": [host for host in states if host not in hosts],
        "release": number,
        "probe": probe,
        "head": hosts[0],
        "prover": hosts[0],
        "fallback": fallback_of(states, number),
    }
