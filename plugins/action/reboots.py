"""See the documentation in modules/reboots.py."""

from typing import Any

from ansible.plugins.action import ActionBase
from ansible.utils.display import Display

from ..plugin_utils.actions.vault_tracing import plain
from ..plugin_utils.base.problems import Refusal
from ..plugin_utils.metal.reboots import batches, require_none_left


class ActionModule(ActionBase):
    _requires_connection = False

    def run(self, tmp: None = None, task_vars: dict[str, Any] | None = None) -> dict[str, Any]:
        super().run(tmp, task_vars)
        options = {"needs": {"type": "dict", "required": True}, "done": {"type": "bool", "default": False}}
        __, args = self.validate_argument_spec(options)
        needs = {host: result["need"] for host, result in plain(args["needs"]).items()}
        order = [] if args["done"] else batches(needs)
        rebooted = {host for batch in order for host in batch}
        try:
            if self._task.check_mode or not order:
                require_none_left({host: need for host, need in needs.items() if host not in rebooted})
        except Refusal as refused:
            if not self._task.check_mode:
                return {"failed": True, "msg": str(refused), "bad_input": False}
            Display().warning(f"The run would stop here. {refused}")
        return {"changed": False, "batches": order}
