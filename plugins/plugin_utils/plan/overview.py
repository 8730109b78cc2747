"""The whole of the plan's public format: the hosts with what they have to do, the services, and the notices."""

from collections.abc import Collection, Mapping
from typing import get_args

from ...module_utils.base.names import service_of
from ..base.problems import listing
from ..components.api import Context, Part, Phase
from ..components.registry import COMPONENTS
from ..contracts.plan import PublicPlan
from ..rollout.model import Rollout
from ..rollout.rail_changes import has_needless_spares
from ..rollout.steps import (
    ApplyApps,
    Block,
    CheckCabling,
    GiveSpares,
    JudgeRails,
    Prove,
    Refuse,
    SeedCaches,
    ShareAuthority,
    Verify,
)
from . import absence
from .services import PlannedService

FORMAT = 1
# These steps add nothing to a host's `todo`. They change nothing, or are part of `rails`, which it has already.
# ApplyApps is here because only the running Ray cluster knows whether its applications differ. The nodes that
# take compile caches have other work, and those that send them do not change.
_NO_WORK = (SeedCaches, Refuse, Block, Verify, Prove, JudgeRails, ApplyApps, CheckCabling, GiveSpares)


def todo_by_host(context: Context, parts: Mapping[str, Part], rollout: Rollout) -> dict[str, list[str]]:
    """What has work on each host of this run, in the order of site.yml."""
    topology = context.topology
    due: dict[str, dict[str, Phase]] = {
        host: dict.fromkeys(plan.todo, "machine") for host, plan in topology.machines.items()
    }
    for component in COMPONENTS:
        for host, work in parts[component.name].hosts.items():
            if work.is_due:
                due[host][component.name] = component.phase
    for host, facts in topology.facts.items():
        if not context.rail_changes and has_needless_spares(topology.nodes[host], facts):
            due[host]["spare_addresses"] = "fabric"
    for fetch in sorted(context.fetches, key=lambda fetch: fetch.kind):
        due[fetch.host][fetch.kind] = "serve"
    for step in rollout.steps:
        if not isinstance(step, _NO_WORK):
            for host in step.hosts:
                due[host]["authority" if isinstance(step, ShareAuthority) else "service"] = "serve"
    order = get_args(Phase)
    return {host: sorted(phases, key=lambda name: order.index(phases[name])) for host, phases in due.items()}


def public_plan(
    context: Context,
    services: Mapping[str, PlannedService],
    parts: Collection[Part],
    rollout: Rollout,
    todo: Mapping[str, list[str]],
) -> PublicPlan:
    topology = context.topology
    notices = [
        f"{name} is on {listing(place['gpus'])} but not in the inventory. "
        f"`rackrail remove {service_of(name)}` removes it."
        for name, place in topology.leftovers.items()
    ]
    notices += [*absence.notices(topology), *topology.notices]
    notices += [*(notice for service in services.values() for notice in service.notices), *rollout.notices]
    notices += (notice for part in parts for notice in part.notices)
    for host, machine in topology.machines.items():
        of_parts = (notice for part in parts if host in part.hosts for notice in part.hosts[host].notices)
        notices += (f"{host}: {notice}" for notice in (*machine.notices, *of_parts))
    plan: PublicPlan = {
        "format": FORMAT,
        "hosts": {name: node.summary() for name, node in topology.nodes.items()},
        "services": dict(context.services),
        "ray_clusters": {name: service.ray_cluster for name, service in services.items() if service.ray_cluster},
        "notices": notices,
    }
    for shown in (plan["services"], plan["ray_clusters"]):
        for name in list(shown):
            if topology.occasion.only and name not in topology.occasion.only:
                del shown[name]
            elif topology.facts:
                shown[name]["downtime"] = list(rollout.downtime.get(name, ()))
    for host, names in todo.items():
        plan["hosts"][host]["todo"] = names
    for part in parts:
        plan = {**plan, **part.public}
    return plan
