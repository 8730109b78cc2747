"""The shape of a host component: something that one role makes true on a host."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal, cast

from ...module_utils.contracts.gateway import Gateway
from ...module_utils.discovery import Facts
from ..base.problems import Problems
from ..contracts.plan import AddOns, ServicePlan
from ..rollout.model import DoorChange, RailChange, ServiceChange
from ..serving.fetches import Fetch
from ..settings.cluster import Cluster, Extension
from ..topology.build import Topology
from ..topology.nodes import Node

# In the order of site.yml. `machine` is for the drivers and `serve` for the services. Neither has components.
# The gateway has plays of its own, since its hosts need not be nodes.
Phase = Literal["downloads", "machine", "prepare", "fabric", "storage", "serve", "watchdog", "gateway", "addons"]


@dataclass(frozen=True, kw_only=True)
class Context:
    """What is planned before the components. `credentials` has the digest of each of the controller's copies.

    `outsiders` are the gateway's hosts in this run that are no nodes, and `left_out` its hosts outside --limit.
    One that is unreachable has None. `parts` fills up as the components are planned.
    """

    cluster: Cluster
    topology: Topology
    credentials: Mapping[str, str]
    services: Mapping[str, ServicePlan]
    changes: Mapping[str, ServiceChange]
    fetches: Sequence[Fetch]
    rail_changes: Mapping[str, RailChange]
    depot_sha256: str | None
    check_mode: bool
    outsiders: Mapping[str, Facts | None]
    left_out: Mapping[str, Facts | None]
    parts: Mapping[str, "Part"]

    @property
    def gateway(self) -> Gateway | None:
        """For the components that come after it. None unless this run leaves one running."""
        work = cast("dict[str, Gateway] | None", self.parts["gateway"].shared if "gateway" in self.parts else None)
        return work["planned"] if work and work["planned"]["hosts"] else None

    @cached_property
    def doors(self) -> Mapping[str, DoorChange]:
        return {name: change.door for name, change in self.changes.items() if change.door}

    @cached_property
    def fetches_on(self) -> Mapping[str, Sequence[Fetch]]:
        by_host: dict[str, list[Fetch]] = {host: [] for host in self.topology.facts}
        for fetch in self.fetches:
            by_host[fetch.host].append(fetch)
        return by_host


@dataclass(frozen=True)
class Work:
    """One host's work for a component. The role finds the `variables` in rackrail_plan.work.hosts[HOST][COMPONENT].

    Work that `is_deferred` is due, but is left to the rollout. `images` are those that its role will pull.
    """

    is_due: bool
    variables: object = None
    notices: Sequence[str] = ()
    is_deferred: bool = False
    images: Sequence[str] = ()


@dataclass(frozen=True)
class Part:
    """A component's part of the plan. What all hosts have in common is in rackrail_plan.work.shared[COMPONENT]."""

    hosts: Mapping[str, Work] = field(default_factory=dict)
    shared: object = None
    notices: Sequence[str] = ()
    public: AddOns = field(default_factory=AddOns)
    uses_authority: bool = False
    needs_certificate: bool = False


@dataclass(frozen=True, kw_only=True)
class Component(Extension):
    """`name` stands in a host's `todo`, and is the name of its `role` too, unless that is given."""

    phase: Phase
    plan: Callable[[Context], Part]
    role: str | None = None
    tags: Sequence[str] = ()


def on_each_host(context: Context, plan_host: Callable[[Node, Facts], Work], shared: object = None) -> Part:
    problems, hosts = Problems(), {}
    for host, facts in context.topology.facts.items():
        with problems.collect(host=host):
            hosts[host] = plan_host(context.topology.nodes[host], facts)
    problems.raise_any()
    return Part(hosts, shared)
