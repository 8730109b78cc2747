"""Taking a service's latest change back. It goes by what the nodes have stored, whatever the inventory now says."""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace

from ...module_utils.base.names import pool_of, replica_number, role_of, service_of
from ...module_utils.contracts.door import Door, supervisor_of
from ...module_utils.contracts.release import Accepted, Proven, api_servers, hosts_of
from ...module_utils.discovery import Facts
from ...module_utils.service.release_artifacts import StoredArtifacts
from ...module_utils.service.releases import settled, way_back
from ..base.problems import Problems, fault, listing
from ..serving.door import door_states
from ..topology.membership import recall
from ..topology.occasion import releases_begun, returned
from .cover import covered
from .front_door import door_change
from .model import Change, Rollout, ServiceChange, Turn
from .model_files import require_artifacts
from .order import with_peers
from .run_steps import run_stages
from .states import (
    Found,
    States,
    collides,
    fallback_of,
    held_by,
    in_maintenance,
    is_serving,
    latest_proven,
    replicas_found,
    runs_unsettled,
)
from .steps import InstallWatchdog, NoteMissed, Step
from .surge import left_over

_BY_INVENTORY = "Put the inventory back as it was, and deploy."


def plan_rollback(
    name: str,
    facts: Mapping[str, Facts],
    artifacts: Mapping[str, Mapping[str, StoredArtifacts]] | None = None,
    down: Collection[str] = (),
    *,
    only_trials: bool = False,
    now: int = 0,
) -> Rollout:
    """`artifacts` are the previous release's, by host and replica. `only_trials` takes no deployment back."""
    problems, found = Problems(), in_reach(replicas_found(name, facts), down)
    away = {*down, *returned(facts), *in_maintenance(facts)}
    proven = {replica: record for replica, states in found.items() if (record := latest_proven(states))}
    with problems.collect(f"services.{name}"):
        if not only_trials and hosts_left_out(name, facts, {*down, *returned(facts)}):
            _require_latest(name, found, facts)
        if not only_trials and (pair := left_over(name, facts)) and pair[0] in proven and pair[1] in found:
            turns = [_ending_surge(*pair, found, proven, facts, away)]
        else:
            turns = _turns(found, proven, facts, away, only_trials)
    problems.raise_any()
    if not turns:
        return Rollout()
    back = {turn.replica: turn.release for turn in turns if turn.change == Change.RESTART}
    retired = {replica for turn in turns for replicas in turn.retires.values() for replica in replicas}
    notices = [f"{replica} is back on release {number}." for replica, number in back.items()]
    notices += [
        f"{replica} stays on release {record['release']}."
        for replica, record in proven.items()
        if replica not in (*back, *retired)
    ]
    notices += [f"{replica}, which an unfinished update had left, is removed." for replica in retired]
    notices.append(f"The next deployment gives {name} what the inventory says, so undo the change there too.")
    moving = {
        host: {one: left for one, left in of_host.items() if one in back and found[one][host]["release"] != back[one]}
        for host, of_host in (artifacts or {}).items()
    }
    absent = [] if only_trials else hosts_left_out(name, facts, [*down, *in_maintenance(facts)])
    noted = [NoteMissed(name, list(facts), absent, now)] if absent else []
    return rollout_of(name, turns, proven, facts, moving, notices, down=down, is_asked=only_trials, before_stop=noted)


def in_reach(found: Found, down: Collection[str]) -> dict[str, States]:
    """Without the replicas that need a node which is down or behind, and the copies that such a node still has."""
    current = {
        replica: {host: state for host, state in states.items() if not state["is_behind"]}
        for replica, states in found.items()
    }
    records = {replica: latest_proven(states) for replica, states in current.items() if states}
    return {
        replica: current[replica]
        for replica, proven in records.items()
        if not proven or {*down, *(found[replica].keys() - current[replica])}.isdisjoint(hosts_of(proven["probe"]))
    }


def hosts_left_out(name: str, facts: Mapping[str, Facts], down: Collection[str]) -> list[str]:
    """Those of `down` that have a replica of the service."""
    maps = {host: found["membership"] for host, found in facts.items()}
    places = recall(maps, list(dict.fromkeys([*facts, *down])), returned(facts)).services
    return [
        host for host in down if any(service_of(one) == name and host in place["gpus"] for one, place in places.items())
    ]


def rollout_of(
    name: str,
    turns: Sequence[Turn],
    proven: Mapping[str, Proven],
    facts: Mapping[str, Facts],
    artifacts: Mapping[str, Mapping[str, StoredArtifacts]],
    notices: Sequence[str],
    *,
    down: Collection[str],
    is_asked: bool = False,
    before_stop: Sequence[Step] = (),
) -> Rollout:
    """For turns that start a stored release. It is refused if a node's `artifacts` show that one could not start.

    `before_stop` is taken once nothing can refuse the first turn, and so holds however the run ends.
    """
    problems = Problems()
    with problems.collect(f"services.{name}"):
        service = _with_door(name, turns, proven, facts, down, is_asked=is_asked)
    problems.raise_any()
    for turn in turns:
        for host in turn.hosts:
            with problems.collect(f"services.{name}"):
                if left := artifacts.get(host, {}).get(turn.replica):
                    require_artifacts(host, turn.release, facts[host]["services"][turn.replica], left)
    problems.raise_any()
    first, *later = service.turns
    turns = [replace(first, safeguard=[*first.safeguard, *before_stop]), *later]
    return Rollout(run_stages([service], turns, facts, [InstallWatchdog(name, service.hosts)]), notices)


def _require_latest(name: str, found: Found, facts: Mapping[str, Facts]) -> None:
    """Or the replicas that an update never reached would go back from the good release."""
    highest = max((state["highest_release"] for states in found.values() for state in states.values()), default=0)
    if (latest := releases_begun(facts).get(name, 0)) > highest > 0:
        what = f"its latest change, release {latest}, reached only nodes that are down or have missed a change"
        raise fault(what, f"The other replicas never had it, and were left as they are. {_BY_INVENTORY}")


def _turns(
    found: Found, proven: Mapping[str, Proven], facts: Mapping[str, Facts], away: Collection[str], only_trials: bool
) -> list[Turn]:
    serving = {replica for replica in proven if is_serving(found[replica], facts)}
    currents = {replica: max(state["release"] or 0 for state in found[replica].values()) for replica in proven}
    if only_trials:
        targets = _before_trials(proven, found, serving)
    else:
        targets = _targets(proven, currents, away)
        held = [one for one in targets if held_by(hosts_of(proven[one]["probe"]), found[one], facts)]
        # If all of them are held, their turns say why nothing can be done.
        targets = {one: target for one, target in targets.items() if one not in held} or targets
    order = sorted(targets, key=lambda name: (name in serving, role_of(name) == "decode", replica_number(name)))
    turns = [_turn(replica, proven[replica], targets[replica], found[replica], facts) for replica in order]
    # Between two releases the pools may not match, so only the last turn asks them together.
    return [
        replace(turn, through_door=False) if role_of(turn.replica) and turn.replica != order[-1] else turn
        for turn in with_peers(turns, set(map(role_of, proven)), serving)
    ]


def _ending_surge(
    replica: str,
    surge: str,
    found: Found,
    proven: Mapping[str, Proven],
    facts: Mapping[str, Facts],
    away: Collection[str],
) -> Turn:
    """If the update has reached only the surge replica, removing that takes it back."""
    record, states = proven[replica], found[replica]
    current = max(state["release"] or 0 for state in states.values())
    if surge in proven and current < proven[surge]["release"] and settled(record):
        turn = _turn(replica, record, settled(record)[0], states, facts)
        if is_serving(states, facts) and not any(map(runs_unsettled, states.values())):
            turn = replace(turn, change=Change.NONE)
    else:
        (turn,) = _turns(found, {replica: record}, facts, away, only_trials=False)
    retires = {host: [surge] for host in found[surge]}
    return replace(turn, retires=retires, has_serving_peer=is_serving(found[surge], facts))


def _with_door(
    name: str,
    turns: Sequence[Turn],
    proven: Mapping[str, Proven],
    facts: Mapping[str, Facts],
    down: Collection[str],
    *,
    is_asked: bool,
) -> ServiceChange:
    away = returned(facts)
    states = {host: state for host, state in door_states(name, facts).items() if host not in away} or door_states(
        name, facts
    )
    if not (before := next((state["door"] for state in states.values() if state["door"]), None)):
        raise fault("no node has the record of its front door", "Run a deployment first.")
    moved = {engine: api_servers(turn.probe) for turn in turns for engine in api_servers(proven[turn.replica]["probe"])}
    door = before.copy()
    door["prefill"], door["engines"] = (
        list(dict.fromkeys(to for engine in pool for to in moved.get(engine, [engine])))
        for pool in (door["prefill"], door["engines"])
    )
    if turns[0].retires:
        door["engines"] = api_servers(turns[0].probe)
    if door != before and (absent := [host for host, __ in door["hosts"] if host not in (*facts, *down)]):
        raise fault(f"its front door is on {listing(absent)}, which this run leaves out", "Run with all of its nodes.")
    counts = Counter(map(pool_of, () if left_over(name, facts) else replicas_found(name, facts)))
    redundant = [
        pool for pool, count in counts.items() if (count > 1 or hosts_left_out(name, facts, down)) and not is_asked
    ]
    turns = list(covered(turns, facts, redundant, _unseen_supervisors(name, before, {*facts, *down}, facts)))
    return ServiceChange(name=name, turns=turns, door=door_change(door, states, list(states), ()))


def _unseen_supervisors(
    name: str, door: Door, in_run: Collection[str], facts: Mapping[str, Facts]
) -> dict[str, list[str]]:
    """By pool, the supervisors of the replicas outside --limit. Only the door's record has their addresses."""
    maps = filter(None, (found["membership"] for found in facts.values()))
    away = {
        member["cluster_address"] for stored in maps for host, member in stored["hosts"].items() if host not in in_run
    }
    pools = {f"{name}.decode" if door["prefill"] else name: door["engines"], f"{name}.prefill": door["prefill"]}
    return {
        pool: [f"{address}:{port}" for address, port in map(supervisor_of, engines) if address in away]
        for pool, engines in pools.items()
    }


def _before_trials(
    proven: Mapping[str, Proven], states: Mapping[str, States], serving: Collection[str]
) -> dict[str, Accepted]:
    """Each replica's deployed release, if it runs a trial, or if a trial that was cut off has left it stopped."""
    return {
        replica: settled(record)[0]
        for replica, record in proven.items()
        if settled(record) and (replica not in serving or any(map(runs_unsettled, states[replica].values())))
    }


def _targets(proven: Mapping[str, Proven], currents: Mapping[str, int], away: Collection[str]) -> dict[str, Accepted]:
    """The release to which each replica of the latest change goes back. That change may span two runs and numbers."""
    able = {replica: back for replica, record in proven.items() if (back := way_back(record, currents[replica]))}
    # A move off a node that is away was a repair, which is no change to take back.
    able = {
        replica: back
        for replica, back in able.items()
        if (set(hosts_of(back["probe"])) - set(hosts_of(proven[replica]["probe"]))).isdisjoint(away)
    }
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


def _turn(replica: str, proven: Proven, target: Accepted, states: States, facts: Mapping[str, Facts]) -> Turn:
    number, hosts = target["release"], hosts_of(target["probe"])
    if absent := [host for host in (*hosts, *hosts_of(proven["probe"])) if host not in facts]:
        raise fault(f"{replica} needs {listing(absent)}, which this run leaves out", "Run with all of its nodes.")
    if held := held_by(hosts, states, facts):
        raise fault(
            f"{listing(held)} is in maintenance", f"If it is healthy, resume it first. Otherwise: {_BY_INVENTORY}"
        )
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
    return Turn(
        replica=replica,
        change=Change.RESTART,
        release=number,
        probe=target["probe"],
        hosts=hosts,
        leaving=[host for host in states if host not in hosts],
        fallback=fallback_of(states, number),
    )
