"""Running a service with a trial's settings, and putting it back as it was."""

import json
from typing import cast

from ansible_collections.rackrail.vllm.plugins.plugin_utils.contracts.plan import TrialPlan
from ansible_collections.rackrail.vllm.plugins.plugin_utils.contracts.status import ServiceStatus
from rackrail.errors import InputError
from rackrail.playbooks import Playbooks
from rackrail.results import Plan
from rackrail.tune.search import NO_CHANGE, Change

# Work that is due in these roles does not keep a trial from running.
_UNRELATED_ROLES = {"service", "firewall", "watchdog", "webui", "monitoring"}


class Stage:
    def __init__(self, playbooks: Playbooks, name: str, status: ServiceStatus) -> None:
        self._playbooks, self.name = playbooks, name
        self.is_live = any(node["state"] != "stopped" for replica in status["replicas"] for node in replica["nodes"])

    def plan(self, change: Change = NO_CHANGE) -> tuple[Plan, TrialPlan]:
        """Plan with these settings, and change nothing. It raises if the planner refuses them."""
        result = self._playbooks.run("plan", rackrail_trial=self._setting(change)).result("plan")
        return cast("Plan", result), result["work"]["trial"]

    def require_deployed(self, plan: Plan, trial: TrialPlan) -> None:
        """A trial that also moved the service or its door could not be taken back whole."""
        todo = {role for host in trial["hosts"] for role in plan["hosts"][host]["todo"]} - _UNRELATED_ROLES
        differs = plan["services"][self.name]["change"] != "none" or trial["changes_door"]
        if todo or trial["moves_replicas"] or (self.is_live and differs):
            raise InputError(f"The nodes of {self.name} do not match the inventory. Run `rackrail deploy` first.")

    def start(self, change: Change) -> None:
        """It returns once every replica has answered correctly."""
        if change == NO_CHANGE and self.is_live:
            self.restore()
        else:
            self._playbooks.run("trial", rackrail_trial=self._setting(change))

    def restore(self) -> None:
        self._playbooks.run("end_trial" if self.is_live else "stop", rackrail_only=self.name)

    def _setting(self, change: Change) -> dict[str, str]:
        return {"__ansible_unsafe": json.dumps({"service": self.name, **change})}
