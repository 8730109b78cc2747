"""Wanted against actual, for one replica: whether it restarts, as which release, and what to go back to."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import replace

from ...module_utils.base import paths
from ...module_utils.base.names import service_of
from ...module_utils.contracts.release import Probe, hosts_of
from ...module_utils.discovery import Facts
from ...module_utils.engine.screening import hidden_names
from ...module_utils.service import releases
from ...module_utils.service.releases import ServiceState
from ...module_utils.supervision.state import FAILED
from ..base.problems import listing
from ..serving.named_files import screened
from ..serving.node_group import NodeGroup
from ..settings.cluster import Cluster
from ..topology.build import Topology
from . import model_files
from .edits import release_edits
from .model import Change, Turn
from .restart_reasons import restart_reasons
from .states import States, fallback_of, held_by, is_serving, last_settled, must_be_shared, phase_of
from .steps import CopyWeights, MakeFolder, RecordFiles, ShareSecret, Stage, Step, with_hosts


def plan_turn(
    group: NodeGroup, next_number: int, cluster: Cluster, topology: Topology, credentials: Mapping[str, str]
) -> Turn:
    facts, down = topology.facts, topology.occasion.down
    name, placement, probe = group.name, group.placement, group.probe()
    states = {host: found["services"][name] for host, found in facts.items() if name in found["services"]}
    specs = {host: group.spec(host, facts[host]) for host in placement.hosts if host in facts}
    staying = {host: states[host] for host in specs if host in states}

    new_files = screened(model_files.restart_reason(group.model_roots, staying, facts), group.service)
    reasons = restart_reasons(group, specs, staying, new_files)
    numbers = {state["release"] for state in staying.values()}
    kept_number = next(iter(numbers)) if len(numbers) == 1 and not reasons else None
    number = kept_number or next_number
    if service_of(name) == cluster.on_trial and number not in map(last_settled, staying.values()):
        probe["provisional"] = True

    former_hosts = _proven_hosts(states, group)
    fallback, lost_hosts = fallback_of(states, number), [host for host in placement.hosts if host in down]
    if fallback and held_by(hosts_of(fallback["probe"]), states, facts):
        fallback = None
    lost = fallback and model_files.lost_fallback(fallback["release"], group.model_roots, staying, facts)
    turn = Turn(
        replica=name,
        change=Change.NONE,
        release=number,
        probe=probe,
        hosts=list(specs),
        held_by=list(dict.fromkeys([*lost_hosts, *held_by(placement.hosts, states, facts)])),
        down=lost_hosts,
        # A replica outside --limit cannot be asked, so assume that it is serving.
        is_serving=not lost_hosts and (facts.keys().isdisjoint(placement.hosts) or is_serving(states, facts)),
        specs=specs,
        has_new_files=bool(new_files),
        log_patterns=group.log_patterns,
        fallback=None if lost else fallback,
        lost_fallback=screened(lost or None, group.service),
    )
    unread = None if new_files else screened(model_files.unread_file(group.model_roots, staying, facts), group.service)
    strays = [host for host in former_hosts if host not in cluster.hosts]
    turn = replace(turn, strays=strays, notices=list(_notices(turn, unread)))
    if turn.held_by:
        return turn

    leaving = [host for host in states if host not in placement.gpus]
    tokens = [paths.GROUP_TOKEN, paths.RAY_TOKEN] if group.ray_has_tokens else [paths.GROUP_TOKEN]
    needs_token = any(must_be_shared(_digests(token, specs, states)) for token in tokens)
    running = {host for host, state in states.items() if state["engine"]["active"] and phase_of(state) != FAILED}
    if specs and (not kept_number or needs_token or running != specs.keys()):
        change = Change.RESTART if running else Change.START
    elif any(number != last_settled(state) for state in staying.values()):
        change = Change.PROVE
    else:
        change = Change.NONE if all(_is_accepted(state, number, probe) for state in staying.values()) else Change.ACCEPT
    members = dict.fromkeys([*placement.hosts, *former_hosts])
    absent = [host for host in members if host in cluster.hosts and host not in facts and host not in down]
    # A value that has become a secret moves out of release.json, with no restart.
    is_exposed = (
        kept_number and not absent and any(states[host]["hidden"] != hidden_names(specs[host]) for host in specs)
    )

    turn = replace(turn, change=change, leaving=leaving, absent=absent if change >= Change.PROVE or leaving else [])
    preparation = list(_token_steps(turn, group, states, cluster.token_copy(name), credentials))
    if change >= Change.START or is_exposed or any(_lacks_unit(facts[host]) for host in specs):
        preparation += (MakeFolder(name, turn.hosts, path) for path in group.folders)
        preparation.append(Stage(name, turn.hosts, number, specs))
    records = model_files.records_to_write(group.model_roots, turn.hosts, number, states, facts)
    preparation.append(RecordFiles(name, list(records), number, records))
    if change >= Change.START and group.service.local_copy:
        preparation.append(CopyWeights(name, turn.hosts, number, in_check_mode=False))
    if not reasons:
        is_whole = kept_number and running == specs.keys()
        reasons = ["its nodes need a new token" if is_whole else "it does not run on all of its nodes"]
    if change >= Change.START and turn.head in staying and (had := staying[turn.head]["spec"]):
        reported = facts[turn.head]["settings"].get(name, {})
        turn = replace(turn, edits=list(release_edits(had, reported, specs[turn.head], group.service)))
    return replace(turn, preparation=with_hosts(preparation), reasons=reasons if change == Change.RESTART else [])


def _notices(turn: Turn, unread_file: str | None) -> Iterator[str]:
    service = service_of(turn.replica)
    if turn.down:
        yield f"{turn.replica} is left as it is, since it needs {listing(turn.down)}."
    elif turn.held_by:
        held = listing(turn.held_by)
        yield f"{turn.replica} is left as it is while {held} is in maintenance. Run again after `rackrail resume`."
    if unread_file:
        yield (
            f"{unread_file} has been written to. "
            f"A deployment reads it, and restarts {service} only if its content is new."
        )
    if turn.lost_fallback:
        yield f"{turn.lost_fallback} If the new release of {service} fails, that replica stays stopped."


def _token_steps(
    turn: Turn, group: NodeGroup, states: States, ray_copy: str, credentials: Mapping[str, str]
) -> Iterator[Step]:
    name = turn.replica
    if must_be_shared(_digests(paths.GROUP_TOKEN, turn.hosts, states)):
        yield ShareSecret(name, turn.affected, str(paths.secret_file(name, paths.GROUP_TOKEN)))
    digests = _digests(paths.RAY_TOKEN, turn.hosts, states)
    if group.ray_has_tokens and must_be_shared({*digests, credentials.get(ray_copy)}):
        yield ShareSecret(name, turn.hosts, str(paths.secret_file(name, paths.RAY_TOKEN)), ray_copy)


def _digests(secret: str, hosts: Collection[str], states: States) -> set[str | None]:
    return {states[host]["secrets"].get(secret) if host in states else None for host in hosts}


def _is_accepted(state: ServiceState, number: int, probe: Probe) -> bool:
    proven = state["proven"]
    is_recorded = proven and (proven["release"], proven["probe"], proven["stopped"]) == (number, probe, False)
    return bool(is_recorded) and state["engine"]["enabled"]


def _lacks_unit(facts: Facts) -> bool:
    return facts["files"][str(releases.UNIT_FILE)] != releases.UNIT_TEXT


def _proven_hosts(states: States, group: NodeGroup) -> list[str]:
    """Where the last proven release runs, by the names that those nodes have now."""
    names = {node.address: node.name for node in group.nodes.values()}
    nodes = (node for state in states.values() if state["proven"] for node in state["proven"]["probe"]["nodes"])
    return list(dict.fromkeys(host if host in group.nodes else names.get(address, host) for host, address in nodes))
