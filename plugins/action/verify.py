"""See the documentation in modules/verify.py."""

from typing import Any

from ..plugin_utils.actions.polling import PollingAction


class ActionModule(PollingAction):
    def run(self, tmp: None = None, task_vars: dict[str, Any] | None = None) -> dict[str, Any]:
        super().run(tmp, task_vars)
        return self.poll("rackrail.vllm.verify", self._task.args, task_vars or {}, str(self._task.args.get("service")))
