"""See the documentation in modules/refuse.py."""

from typing import Any

from ansible.plugins.action import ActionBase


class ActionModule(ActionBase):
    _requires_connection = False

    def run(self, tmp: None = None, task_vars: dict[str, Any] | None = None) -> dict[str, Any]:
        super().run(tmp, task_vars)
        __, args = self.validate_argument_spec({"msg": {"type": "str", "required": True}})
        return {"failed": True, "msg": args["msg"], "bad_input": True}
