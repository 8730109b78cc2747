"""See the documentation in modules/rails.py."""

from typing import Any

from ansible.errors import AnsibleConnectionFailure
from ansible.plugins.action import ActionBase

_MODULE = "rackrail.vllm.rails"


class ActionModule(ActionBase):
    def run(self, tmp: None = None, task_vars: dict[str, Any] | None = None) -> dict[str, Any]:
        super().run(tmp, task_vars)
        try:
            tried: dict[str, Any] = self._execute_module(_MODULE, task_vars=task_vars)
            if not tried.pop("on_trial", False):
                return tried
            # An open connection can outlive a change that would refuse a new one.
            self._connection.reset()
            if self._task.args.get("hold"):
                return tried
            kept: dict[str, Any] = self._execute_module(_MODULE, {**self._task.args, "keep": True}, task_vars=task_vars)
        except AnsibleConnectionFailure as error:
            seconds = self._task.args.get("revert_after", 120)
            message = (
                f"The node is cut off since the change to its rails, and undoes it by itself within {seconds} s. "
                f"Check that no rail or rail subnet carries SSH. ({str(error).strip()})"
            )
            return {"failed": True, "msg": message}
        return kept if kept.get("failed") else tried
