"""Each host's watchdog, and its roster: who its peers are, and what a host that is away must have before it serves."""

from collections import Counter
from collections.abc import Iterator, Mapping
from typing import TypedDict, cast

from ...module_utils.base.names import service_of
from ...module_utils.base.system import digest
from ...module_utils.contracts import roster
from ...module_utils.contracts.maintenance import BY_THE_WATCH
from ...module_utils.contracts.roster import Entry, Expected, Lag, Roster, Watch
from ...module_utils.discovery import Facts
from ..base.problems import listing
from ..rollout.model import Change, ServiceChange
from ..serving.door import door_states
from ..settings.cluster import Cluster
from ..topology.occasion import drained, entries_in, peers_in, releases_begun, returned
from .api import Component, Context, Part, Work
from .gateway.hosts import Found, found_in
from .gateway.upstreams import management_address

_NOTHING = roster.blank_entry()


class HostWork(TypedDict):
    watch: Watch
    lag: Lag


class WatchdogWork(TypedDict):
    """`token_from` is a host that has the cluster's token. `outsiders` has the work of the gateway's other hosts."""

    roster: Roster
    token_from: str | None
    outsiders: dict[str, HostWork]


def _plan(context: Context) -> Part:
    cluster, found = context.cluster, found_in(context)
    outsiders = [host for host, __ in context.gateway["hosts"] if host not in cluster.hosts] if context.gateway else []
    facts = {host: seen for host, seen in found.facts.items() if host in cluster.hosts or host in outsiders}
    if not (facts and (cluster.endpoints or context.gateway)) or cluster.on_trial:
        return Part()
    before = entries_in(facts)
    wanted = Roster(
        peers=_peers(context, facts, outsiders),
        entries=_entries(context, facts, outsiders, before, found),
        releases=_releases(context, facts),
    )
    tokens = Counter(seen["roster"]["token"] for seen in facts.values() if seen["roster"]["token"])
    token = max(tokens, key=tokens.__getitem__, default=None)
    # A host that is away may hold an older entry about one that is here. This run outranks it.
    news = [entry["since"] for host, entry in wanted["entries"].items() if entry != before.get(host)]
    works = {}
    for host, seen in facts.items():
        state, entry = seen["roster"], wanted["entries"].get(host, _NOTHING)
        lag = Lag(
            heard=max(state["heard"], entry["since"], *news), behind=_behind(host, seen, before.get(host), context)
        )
        work = HostWork(watch=_watch(cluster, host, seen), lag=lag)
        is_stored = state["stored"] == {**wanted, "node": host, "watch": work["watch"]} and token
        is_settled = (state["heard"], state["behind"], state["is_unsure"]) == (lag["heard"], lag["behind"], False)
        is_done = is_stored and is_settled and state["token"] == token and seen["watchdog_is_current"]
        works[host] = Work(not is_done, work)
    shared: WatchdogWork = {
        "roster": wanted,
        "token_from": next((host for host in facts if token and facts[host]["roster"]["token"] == token), None),
        "outsiders": {
            host: cast("HostWork", work.variables) for host, work in works.items() if host in outsiders and work.is_due
        },
    }
    return Part({host: work for host, work in works.items() if host not in outsiders}, shared, [*_unheard(facts)])


def _unheard(facts: Mapping[str, Facts]) -> Iterator[str]:
    running = [host for host, seen in facts.items() if seen["roster"]["stored"] and seen["watchdog_is_current"]]
    if len(running) > 1 and (alone := [host for host in running if facts[host]["roster"]["is_alone"]]):
        yield (
            f"{listing(alone)}: no other host answers on UDP port {roster.PORT}, "
            "so after being down this host cannot learn that a key was revoked. Open that port between the hosts."
        )


def _peers(context: Context, facts: Mapping[str, Facts], outsiders: list[str]) -> dict[str, list[str]]:
    """On both networks, since a node can come back from a repair with its rails unplugged.

    A node that has been down since before it could get a roster is left out.
    """
    known, down = peers_in(facts), context.topology.occasion.down
    on_rails = {host: node.address for host, node in context.topology.nodes.items()} | dict.fromkeys(outsiders)

    def addresses(host: str) -> list[str]:
        seen = list(dict.fromkeys(filter(None, (on_rails[host], management_address(facts.get(host))))))
        # A host that is down shows no second address, and nor does one that this run has reached by its rail.
        return known[host] if host in known and set(seen) <= set(known[host]) else seen

    return {host: addresses(host) for host in on_rails if host in known or host not in down}


def _releases(context: Context, facts: Mapping[str, Facts]) -> dict[str, int]:
    begun = {name: number for name, number in releases_begun(facts).items() if name in context.cluster.endpoints}
    for name, change in context.changes.items():
        starting = [turn.release for turn in change.turns if turn.change >= Change.START and not turn.held_by]
        if starting and not change.blocker and (len(change.turns) > 1 or name in begun):
            begun[name] = max(starting)
    return begun


def _watch(cluster: Cluster, host: str, facts: Facts) -> Watch:
    settings, stored = cluster.hosts.get(host), facts["roster"]["stored"]
    if not settings or (settings.gpu and settings.gpu.vendor == "cpu"):
        return Watch(mode="none", waived=[], gpus=[])
    gpus = sorted({gpu["pci"] for gpu in facts["hardware"]["gpus"]})
    # A GPU that the node was drained for, or is about to be, is still expected.
    if stored and (facts["maintenance"] or facts["faults"]):
        gpus = max(gpus, stored["watch"]["gpus"], key=len)
    return Watch(mode=settings.hardware_watch, waived=sorted(settings.waive), gpus=gpus)


def _entries(
    context: Context, facts: Mapping[str, Facts], outsiders: list[str], before: Mapping[str, Entry], found: Found
) -> dict[str, Entry]:
    """An entry is never dropped, since a host that was away could bring an older one back."""
    topology, entries, out = context.topology, dict(before), drained(facts, context.topology.occasion.broken)
    since = max([topology.occasion.now, *(entry["since"] + 1 for entry in before.values())])
    for host in dict.fromkeys([*topology.nodes, *outsiders, *topology.remembered.hosts, *_gateway_behind(context)]):
        had = before.get(host, _NOTHING)
        entry: Entry = {**had, "drained": host in out, "has_left": False}
        if host in facts:
            record = facts[host]["maintenance_record"]
            entry["expected"], entry["is_unfit"] = None, bool(record and record["cause"] == BY_THE_WATCH)
        elif host in topology.occasion.down or context.outsiders.get(host, True) is None:
            entry["expected"] = _expected(host, context, had["expected"])
            entry["is_unfit"] |= host in topology.occasion.broken
        elif host in topology.nodes or host in outsiders:
            entry["expected"] = _revoked(host, had["expected"], context, found)
        else:
            # It goes on serving for as long as a door leads to it.
            entry["has_left"] = not _is_led_to(host, context)
            entry["expected"] = None if entry["has_left"] else {**_expected(host, context, None), "replicas": {}}
        if entry != had:
            entries[host] = {**entry, "since": since}
    return entries


def _gateway_behind(context: Context) -> list[str]:
    return context.gateway["behind"] if context.gateway else []


def _is_led_to(host: str, context: Context) -> bool:
    member = context.topology.remembered.hosts.get(host)
    doors = (state["door"] for seen in context.topology.facts.values() for state in seen["doors"].values())
    engines = {engine.partition(":")[0] for door in doors if door for engine in door["engines"] + door["prefill"]}
    return bool(member and member["cluster_address"] in engines)


def _expected(host: str, context: Context, had: Expected | None) -> Expected:
    """Of a service that this run cannot change, the host needs no more than it `had` to have before."""
    cluster, placements = context.cluster, context.topology.placements
    replicas: dict[str, dict[str, str]] = {name: {} for name in context.changes if cluster.is_parked(name)}
    for name, change in context.changes.items():
        if change.turns and not change.blocker:
            here = (turn for turn in change.turns if not turn.is_surge and host in placements[turn.replica].gpus)
            replicas[name] = {turn.replica: roster.replica_edition(turn.probe) for turn in here}
    generation = context.gateway["generation"] if context.gateway and host in _gateway_behind(context) else 0
    doors = {name: _door_edition(name, context) for name in context.doors}
    had = had or Expected(doors={}, replicas={}, gateway=0)
    return Expected(
        doors=had["doors"] | doors, replicas=had["replicas"] | replicas, gateway=max(had["gateway"], generation)
    )


def _door_edition(name: str, context: Context) -> str:
    facts, door, given = context.topology.facts, context.doors[name].final, context.cluster.endpoints[name].api_key
    stale = returned(facts)
    held = (state["key"] for host, state in door_states(name, facts).items() if host not in stale)
    first = digest(given.first) if isinstance(given.first, str) else next(filter(None, held), None)
    others = digest(context.cluster.door_secrets[name]["keys"])
    return roster.door_edition(first, others, keyed=door["keyed"], tls=door["tls"])


def _revoked(host: str, had: Expected | None, context: Context, found: Found) -> Expected | None:
    """A host outside --limit may well be serving, so it is closed only where it would take a revoked key.

    Even that needs a host in this run that gets the new keys, or clients would have nowhere to go.
    """
    expected, now = had or Expected(doors={}, replicas={}, gateway=0), _expected(host, context, None)
    doors = {
        name: edition
        for name, edition in now["doors"].items()
        if _is_revoking(context.changes[name], context) or name in expected["doors"]
    }
    own, kept = found.states.get(host), context.parts["gateway"].shared
    takes = {key for keys in own["keys"].values() for key in keys} if own else None
    valid = {key for keys in kept["keys"].values() for key in keys} if isinstance(kept, dict) else set()
    is_replaced = context.gateway and any(other in found.facts for other, __ in context.gateway["hosts"])
    generation = now["gateway"] if is_replaced and (takes is None or takes - valid) else 0
    if not (doors or generation):
        return had
    return {**expected, "doors": expected["doors"] | doors, "gateway": max(generation, expected["gateway"])}


def _is_revoking(change: ServiceChange, context: Context) -> bool:
    if not (change.door and change.door.revokes) or (change.blocker and not change.is_rekeyed):
        return False
    return any(host in context.topology.facts for host, __ in change.door.final["hosts"])


def _behind(host: str, facts: Facts, entry: Entry | None, context: Context) -> list[str]:
    """What differs is behind if the host has been away, or if this run must leave that replica as it is."""
    state, expected = facts["roster"], _expected(host, context, entry["expected"] if entry else None)
    # The gateway's record lists a host as behind until a run has reached it. That run may have been cut off since.
    if context.gateway and (host in _once_behind(context) or roster.GATEWAY in state["behind"]):
        expected["gateway"] = context.gateway["generation"]
    differing = roster.behind(state["editions"], {**_NOTHING, "expected": expected})
    if state["is_unsure"] or (entry and entry["since"] > state["heard"] and (entry["expected"] or entry["has_left"])):
        return differing
    turns = (turn for change in context.changes.values() for turn in change.turns)
    held = {turn.replica for turn in turns if turn.held_by}
    # What this run has no plan for stays as it is.
    unplanned = [name for name in state["editions"]["replicas"] if service_of(name) not in expected["replicas"]]
    unplanned += [roster.door_subject(name) for name in state["editions"]["doors"] if name not in expected["doors"]]
    kept = {*unplanned} & set(state["behind"])
    return [
        subject
        for subject in roster.subjects_of(state["editions"])
        if subject in kept or (subject in differing and subject in {*held, *state["behind"]})
    ]


def _once_behind(context: Context) -> list[str]:
    had = found_in(context).had
    return had["behind"] if had else []


COMPONENT = Component(name="watchdog", phase="watchdog", tags=["service", "gateway"], plan=_plan)
