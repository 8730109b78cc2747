"""Restarting a service's replicas one at a time, each as the release that it has."""

from collections.abc import Collection, Mapping

from ...module_utils.base.names import replica_number, role_of
from ...module_utils.contracts.release import hosts_of
from ...module_utils.discovery import Facts
from ...module_utils.service.release_artifacts import StoredArtifacts
from ...module_utils.service.releases import settled
from ..base.problems import listing
from .model import Change, Rollout, Turn
from .order import with_peers
from .rollback import in_reach, rollout_of
from .states import held_by, is_serving, latest_proven, replicas_found


def plan_restart(
    name: str,
    facts: Mapping[str, Facts],
    artifacts: Mapping[str, Mapping[str, StoredArtifacts]],
    down: Collection[str] = (),
) -> Rollout:
    """A replica that is stopped, drained or behind stays so."""
    found, turns = in_reach(replicas_found(name, facts), down), []
    left_out = replicas_found(name, facts).keys() - found.keys()
    notices = [
        f"{replica} was not restarted, since it has missed a change or needs a node that is down."
        for replica in sorted(left_out)
    ]
    proven = {replica: record for replica, states in found.items() if (record := latest_proven(states))}
    serving = {replica for replica in proven if is_serving(found[replica], facts)}
    for replica in sorted(proven, key=lambda one: (one in serving, role_of(one) == "decode", replica_number(one))):
        states, accepted = found[replica], next(iter(settled(proven[replica])), None)
        hosts = hosts_of(proven[replica]["probe"])
        if proven[replica]["stopped"] or not accepted:
            notices.append(f"{replica} is stopped. `rackrail deploy` starts it.")
        elif held := held_by(hosts, states, facts) or [host for host in hosts if host not in states]:
            notices.append(f"{replica} was not restarted, since {listing(held)} is in maintenance or outside this run.")
        elif any(state["release"] != accepted["release"] for state in states.values()):
            notices.append(f"{replica} was not restarted, since it waits for `rackrail deploy`.")
        else:
            number, probe = accepted["release"], accepted["probe"]
            turns.append(Turn(replica=replica, change=Change.RESTART, release=number, probe=probe, hosts=hosts))
            notices.append(f"{replica} restarts as release {number}.")
    if not turns:
        return Rollout(notices=notices or [f"{name} runs on no node of this run."])
    turns = with_peers(turns, set(map(role_of, proven)), serving)
    return rollout_of(name, turns, proven, facts, artifacts, notices, down=down)
