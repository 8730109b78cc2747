"""See the documentation in modules/node_copy.py."""

from typing import Any

from ..plugin_utils.actions.polling import PollingAction


class ActionModule(PollingAction):
    def run(self, tmp: None = None, task_vars: dict[str, Any] | None = None) -> dict[str, Any]:
        super().run(tmp, task_vars)
        args = dict(self._task.args)
        return self.poll("rackrail.vllm.node_copy", args, task_vars or {}, f"copying {args.get('path')}")
