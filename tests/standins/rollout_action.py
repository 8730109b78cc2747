"""Stands in for each module that a rollout calls. It notes the call, and gives the first of the scripted outcomes."""

import json
from pathlib import Path

from ansible.plugins.action import ActionBase


class ActionModule(ActionBase):
    def run(self, tmp=None, task_vars=None):
        for step in self._task.args.get("steps", [self._task.args]):
            if outcome := self.take(step, task_vars):
                return outcome
        return {"answers": [], "faults": [], "install": []}

    def take(self, args, task_vars):
        log = Path(task_vars["calls_file"])
        words = (self._task.action.rpartition(".")[2], args.get("state", args.get("step")), args.get("number"))
        host = self._task.delegate_to or task_vars["inventory_hostname"]
        call = " ".join([host, *(str(word) for word in words if word)])
        outcomes = json.loads(task_vars["outcomes"]).get(call, [])[log.read_text().splitlines().count(call) :]
        with log.open("a") as stream:
            print(call, file=stream)
        return next(iter(outcomes), None)
