"""See the documentation in modules/ray_apps.py."""

from typing import Any

from ..plugin_utils.actions.polling import PollingAction


class ActionModule(PollingAction):
    def run(self, tmp: None = None, task_vars: dict[str, Any] | None = None) -> dict[str, Any]:
        super().run(tmp, task_vars)
        args = self._task.args
        return self.poll("rackrail.vllm.ray_apps", args, task_vars or {}, str(args.get("cluster")))
