"""The plan as a value, and its one exit to Ansible."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import asdict, dataclass
from typing import Any, get_args

from ...module_utils.base.names import service_of
from ..components.api import Part, Phase
from ..components.registry import COMPONENTS
from ..contracts.plan import PublicPlan, TrialPlan
from ..depot.work import DepotWork
from ..fabric.model import FabricPlan
from ..metal.plan import MetalPlan
from ..rollout.model import Rollout
from ..serving.exposure import AuthorityWork
from ..serving.fetches import EngineFetch, Fetch, Kind, ModelFetch
from ..serving.peer_copies import CopyRound
from ..topology.occasion import Occasion

# The nodes are planned again once one of these is there, before any service starts.
_REPLANNED = frozenset(("machine", "storage", "config", "engine", "model"))


@dataclass(frozen=True, kw_only=True)
class Plan:
    """Only `public` has a format that others may rely on. The rest becomes the roles' variables.

    `awaits` names what the plan could not yet see, so that site.yml plans again once that is there. The run ends
    with the `failures`, after it has done all that it can.
    """

    public: PublicPlan
    machines: Mapping[str, MetalPlan]
    components: Mapping[str, Part]
    fetches: Sequence[Fetch]
    unknown_models: Collection[str]
    copy_rounds: Mapping[Kind, Sequence[CopyRound]]
    changes_rails: bool
    rollout: Rollout
    authority: AuthorityWork | None
    fabric: FabricPlan
    depot: DepotWork | None
    trial: TrialPlan | None
    awaits: Collection[str]
    occasion: Occasion
    # The hosts whose health is not looked at, and those where a failure is only a warning.
    unjudged: Collection[str]
    tolerated: Collection[str]
    failures: Sequence[str]
    moves: Sequence[str]

    def to_vars(self, *, check_mode: bool = False) -> dict[str, Any]:
        work = {
            "hosts": self._by_host(),
            "shared": {name: part.shared for name, part in self.components.items() if part.shared is not None},
            "phases": {phase: self._runs_in(phase) for phase in get_args(Phase)},
            "copy_rounds": self.copy_rounds,
            "changes_rails": self.changes_rails,
            **self.rollout.to_vars(check_mode=check_mode),
            "unchanged": {} if check_mode else self._questions(),
            "occasion": {
                **asdict(self.occasion),
                "focus": list(self.occasion.focus),
                "broken": list(self.occasion.broken),
                "only": list(self.occasion.only),
            },
            "unjudged": sorted(self.unjudged),
            "tolerated": sorted(self.tolerated),
            "failures": list(self.failures),
            "outages": [*self.moves, *self.rollout.notices],
            "authority": self.authority,
            "fabric": asdict(self.fabric),
            "awaits": sorted(self.awaits),
            "depot": self.depot or {},
            "trial": self.trial,
        }
        return {**self.public, "work": {**work, "due": self._due(work, check_mode=check_mode)}}

    def _due(self, work: Mapping[str, Any], *, check_mode: bool) -> list[str]:
        """The files in playbooks/phases that have work, and `finish` for the last play.

        A play includes its files once, so before the nodes are planned again, all that follow count as due.
        """
        runs, hosts = work["phases"], self.public["hosts"].values()
        todo = {name for host in hosts for name in host.get("todo", ())}
        is_open = not _REPLANNED.isdisjoint(self.awaits)
        tests_rails = not (check_mode or self.changes_rails)
        is_new = any(replica.is_new for replica in self.fabric.replicas)
        gateway = work["shared"].get("gateway")
        due = {
            "drivers": runs["downloads"] or "machine" in self.awaits,
            "check": True,
            "prepare": is_open or runs["prepare"],
            "fabric": is_open or runs["fabric"],
            "packets": tests_rails and not (is_open or is_new),
            "bandwidth": is_open or (tests_rails and is_new),
            "storage": is_open or runs["storage"],
            "configs": is_open or self.fetches,
            "engines": is_open or self.fetches,
            "collectives": is_open or (tests_rails and is_new),
            "models": is_open or self.fetches,
            "watchdog": is_open or runs["watchdog"],
            "gateway_keys": is_open or gateway,
            "services": work["stages"] or not todo.isdisjoint(("membership", "firewall")),
            "unchanged": work["unchanged"],
            "tidy": "departure" in self.awaits and not check_mode,
            "finish": runs["addons"] or gateway or "webui" in self.public or self.failures,
        }
        return [name for name, has_work in due.items() if has_work]

    def _questions(self) -> dict[str, list[dict[str, object]]]:
        """By head, the replicas of unchanged services. Each service's first has the URL, to be shown."""
        urls = {name: service["url"] for name, service in self.public["services"].items()}
        asked: dict[str, list[dict[str, object]]] = {}
        for step in self.rollout.unchanged:
            asked.setdefault(step.hosts[0], []).append(
                {**step.question, "url": urls.pop(service_of(step.subject), None)}
            )
        return asked

    def _by_host(self) -> dict[str, dict[str, Any]]:
        """The lists hold names, as Ansible runs an include on several hosts at once only if its loop item is equal."""
        lists = ("awaited", "configs", "engines", "copied_engines", "models", "copied_models")
        hosts: dict[str, dict[str, Any]] = {
            host: {"machine": machine.variables, "artifacts": {}, **{name: [] for name in lists}}
            for host, machine in self.machines.items()
        }
        for name, part in self.components.items():
            for host, work in part.hosts.items():
                if work.variables is not None:
                    hosts[host][name] = work.variables
        for fetch in self.fetches:
            variables = hosts[fetch.host]
            if not isinstance(fetch, (EngineFetch, ModelFetch)):
                variables["awaited"].append(fetch.name)
                continue
            variables["artifacts"][fetch.name] = fetch.variables()
            variables[f"copied_{fetch.kind}s" if fetch.is_copied else f"{fetch.kind}s"].append(fetch.name)
            if fetch.downloads and fetch.name in self.unknown_models:
                variables["configs"].append(fetch.name)
        return hosts

    def _runs_in(self, phase: Phase) -> list[dict[str, Any]]:
        runs = []
        for component in COMPONENTS:
            if component.phase != phase:
                continue
            work = self.components[component.name].hosts
            if hosts := [host for host in work if work[host].is_due and not work[host].is_deferred]:
                runs.append({"role": component.role or component.name, "tags": component.tags, "hosts": hosts})
        return runs
