"""The plan as a value, and its one exit to Ansible."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import asdict, dataclass
from typing import Any, get_args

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
            "steps": self.rollout.to_vars(check_mode=check_mode),
            "stages": self.rollout.stages_to_vars(check_mode=check_mode),
            "occasion": {
                **asdict(self.occasion),
                "focus": list(self.occasion.focus),
                "broken": list(self.occasion.broken),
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
        return {**self.public, "work": work}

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
