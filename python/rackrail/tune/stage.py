"""One service as a place for trials: running it with other settings, and putting it back."""

import json
from collections.abc import Callable
from typing import Any, cast

from ansible_collections.rackrail.vllm.plugins.plugin_utils.contracts.plan import TrialPlan
from ansible_collections.rackrail.vllm.plugins.plugin_utils.contracts.status import ServiceStatus
from rackrail.errors import InputError
from rackrail.playbooks import Run
from rackrail.results import Plan
from rackrail.tune.search import NO_CHANGE, Change

# A trial leaves these alone, and does not depend on them.
_BESIDE_THE_POINT = {"service", "firewall", "watchdog", "webui", "monitoring"}


class Stage:
    def __init__(self, run: Callable[..., Run], name: str, status: ServiceStatus) -> None:
        self._run, self.name = run, name
        self.is_live = any(node["state"] != "stopped" for own in status["replicas"] for node in own["nodes"])

    def plan(self, change: Change = NO_CHANGE) -> tuple[Plan, TrialPlan]:
        """It raises what the planner has against these settings, and changes nothing."""
        result = self._run("plan", **self._variables(change)).results["rackrail.vllm.plan"]
        return cast("Plan", result), result["work"]["trial"]

    def require_deployed(self, plan: Plan, trial: TrialPlan) -> None:
        """A trial that also moved the service or its door could not be taken back whole."""
        todo = {role for host in trial["hosts"] for role in plan["hosts"][host]["todo"]} - _BESIDE_THE_POINT
        differs = plan["services"][self.name]["change"] != "none" or trial["changes_door"]
        if todo or trial["moves_replicas"] or (self.is_live and differs):
            raise InputError(f"The nodes of {self.name} are not as the inventory says. Run `rackrail deploy` first.")

    def start(self, change: Change) -> None:
        """It returns once every replica has answered correctly."""
        if change == NO_CHANGE and self.is_live:
            self.restore()
        else:
            self._run("trial", **self._variables(change))

    def restore(self) -> None:
        self._run("end_trial" if self.is_live else "stop", rackrail_only=self.name)

    def _variables(self, change: Change) -> dict[str, Any]:
        return {"rackrail_trial": {"__ansible_unsafe": json.dumps({"service": self.name, **change})}}
