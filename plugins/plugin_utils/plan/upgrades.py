"""Which nodes an upgrade changes, which of them go down together, and in what order."""

import copy
from collections.abc import Collection, Iterator, Mapping
from typing import TypedDict

from ...module_utils.contracts.maintenance import BY_AN_UPGRADE, BY_THE_OPERATOR, BY_THE_WATCH
from ...module_utils.discovery import Facts
from ...module_utils.software.updates import Updates
from ...module_utils.supervision.state import SERVING
from ..base.addressing import natural_order
from ..base.problems import Problem, Refusal, listing
from ..contracts.status import Status
from ..metal.plan import MetalPlan
from ..rollout.status import left_without, replicas_in
from ..settings.cluster import Cluster


class Change(TypedDict):
    """`text` says it in words. A node that the operator had drained `stays_drained`."""

    text: str
    packages: list[str]
    needs_a_boot: bool
    stays_drained: bool


class Proved(TypedDict):
    name: str
    head: str


class Batch(TypedDict):
    """`replicas` are those that start again afterwards, and must answer correctly."""

    hosts: dict[str, Change]
    replicas: list[Proved]


class Upgrade(TypedDict):
    batches: list[Batch]
    notices: list[str]


def plan_upgrade(
    cluster: Cluster,
    facts: Mapping[str, Facts],
    machines: Mapping[str, MetalPlan],
    updates: Mapping[str, Updates | None],
    status: Status,
    *,
    force: bool,
) -> Upgrade:
    """A host has no `updates` if they were not asked for."""
    causes = {host: record["cause"] for host, found in facts.items() if (record := found["maintenance_record"])}
    begun = {host for host, found in facts.items() if found["is_being_upgraded"] or causes.get(host) == BY_AN_UPGRADE}
    changes = {
        host: _change(machines[host], updates[host], host in begun, causes.get(host) == BY_THE_OPERATOR)
        for host in sorted(facts, key=natural_order)
        if causes.get(host) != BY_THE_WATCH
    }
    due = [host for host, change in changes.items() if change["text"]]
    afterwards = _as_if_back(status, {host for host in begun & set(due) if not changes[host]["stays_drained"]})
    groups = sorted(_groups(due, changes, afterwards), key=lambda group: _rank(group, begun, afterwards))
    problems = [*_unallowed_reboots(cluster, machines, changes)]
    if undeployed := [host for host in due if facts[host]["services"] and not facts[host]["roster"]["stored"]]:
        what, hosts = (
            "an earlier Rackrail deployed it, so its front doors cannot be closed gracefully",
            ", ".join(undeployed),
        )
        problems.append(
            Problem(what, "Run `rackrail deploy` first, with the old drivers.", host=hosts, bad_input=False)
        )
    if not force:
        problems += (_outage(group, lacking) for group in groups if (lacking := _lacking(group, begun, afterwards)))
    if problems:
        raise Refusal(*problems)
    batches = [
        Batch(hosts={host: changes[host] for host in group}, replicas=_to_prove(group, afterwards)) for group in groups
    ]
    return Upgrade(batches=batches, notices=[*_notices(batches, updates, facts.keys() - changes.keys())])


def _change(machine: MetalPlan, updates: Updates | None, is_begun: bool, stays_drained: bool) -> Change:
    packages, is_stale = (updates["packages"], updates["await_a_boot"]) if updates else ([], False)
    roles = [role for role in machine.todo if role != "reboot"]
    parts = machine.reboots or ([f"changes to {listing(roles)}"] if roles else [])
    if packages:
        named = packages if len(packages) <= 4 else [*packages[:3], f"{len(packages) - 3} more packages"]
        parts = [*parts, f"security updates for {listing(named)}"]
    elif is_stale:
        parts = [*parts, "earlier updates that await a reboot"]
    text = "; ".join(parts) or ("what an earlier run left undone" if is_begun else "")
    return Change(text=text, packages=packages, needs_a_boot=bool(packages) or is_stale, stays_drained=stays_drained)


def _as_if_back(status: Status, hosts: Collection[str]) -> Status:
    """The nodes that an earlier run left half done come first, so the later batches can count on them."""
    status = copy.deepcopy(status)
    for host in hosts:
        status["nodes"][host].update({"state": "in service", "reason": ""})
    for replica in replicas_in(status):
        is_whole = all(status["nodes"][host]["state"] == "in service" for host in replica["hosts"])
        if is_whole and replica["state"] != "stopped" and not set(hosts).isdisjoint(replica["hosts"]):
            replica["state"] = SERVING
    return status


def _groups(due: list[str], usable: Collection[str], status: Status) -> Iterator[list[str]]:
    """A replica's nodes go together, so that it is down once. They go one by one if that spares an outage."""
    taken = set[str]()
    for replica in sorted(replicas_in(status), key=lambda replica: -len(replica["hosts"])):
        group = [host for host in replica["hosts"] if host in usable and host not in taken]
        if set(due).isdisjoint(group):
            continue
        anyway = {lack for host in group for lack in left_without(status, [host])}
        if anyway.issuperset(left_without(status, group)):
            taken.update(group)
            yield group
    yield from ([host] for host in due if host not in taken)


def _rank(group: list[str], begun: Collection[str], status: Status) -> tuple[object, ...]:
    """Spares go before replicas, so that a bad driver shows where it costs nothing."""
    serves = any(status["nodes"][host]["replicas"] for host in group)
    return set(begun).isdisjoint(group), serves, natural_order(group[0])


def _lacking(group: list[str], begun: Collection[str], status: Status) -> list[str]:
    return [] if set(group) <= set(begun) else left_without(status, group)


def _outage(group: list[str], lacking: list[str]) -> Problem:
    fix = "Add what is lacking and deploy, or accept the outage with --force. Nothing was changed."
    return Problem(
        f"it cannot go down for an upgrade: {'; '.join(lacking)}", fix, host=", ".join(group), bad_input=False
    )


def _unallowed_reboots(
    cluster: Cluster, machines: Mapping[str, MetalPlan], changes: Mapping[str, Change]
) -> Iterator[Problem]:
    needing = (host for host, change in changes.items() if change["needs_a_boot"] or machines[host].reboots)
    if hosts := [host for host in needing if not cluster.hosts[host].reboot]:
        what = f"the upgrade needs a reboot: {changes[hosts[0]]['text']}"
        fix = "Allow it with --reboot, or rackrail_reboot: true. Nothing was changed."
        yield Problem(what, fix, host=", ".join(hosts), bad_input=False)


def _to_prove(group: list[str], status: Status) -> list[Proved]:
    behind = {subject for node in status["nodes"].values() for subject in node["behind"]}
    return [
        Proved(name=replica["name"], head=replica["hosts"][0])
        for replica in replicas_in(status)
        if replica["release"] and replica["state"] != "stopped" and replica["name"] not in behind
        if not set(group).isdisjoint(replica["hosts"])
        if all(status["nodes"][host]["state"] == "in service" for host in replica["hosts"])
    ]


def _notices(batches: list[Batch], updates: Mapping[str, Updates | None], unfit: Collection[str]) -> Iterator[str]:
    for host, change in (pair for batch in batches for pair in batch["hosts"].items() if pair[1]["text"]):
        yield f"{host}: {change['text']}." + " It stays drained." * change["stays_drained"]
    for host, found in updates.items():
        if found and found["doubt"]:
            yield f"{host} may lack security updates that were not found: {found['doubt']}"
    for host in sorted(unfit):
        yield f"{host} is left as it is, drained for a fault. `rackrail drain {host}` lets an upgrade change it."
    if not batches:
        yield "There is nothing to upgrade."
