"""What all of the action plugins have in common."""

from typing import Any, ClassVar

from ansible.plugins.action import ActionBase

from ...module_utils.base.changes import Options, Params, Result
from ..base.problems import Refusal
from .vault_tracing import plain

Variables = dict[str, Any]


class Action(ActionBase):
    # Without any, the arguments stay as they are, for the module to validate.
    options: ClassVar[Options | None] = None
    variables: Variables

    def act(self, args: Params) -> Result:
        raise NotImplementedError

    def run(self, tmp: None = None, task_vars: Variables | None = None) -> Result:
        super().run(tmp, task_vars)
        self.variables = task_vars or {}
        args = self._task.args if self.options is None else plain(self.validate_argument_spec(self.options)[1])
        try:
            return self.act(dict(args))
        except Refusal as refused:
            return {"failed": True, "msg": str(refused), "bad_input": refused.bad_input}

    def run_on_node(self, args: Params) -> Result:
        """Run the module that has this action's name."""
        return dict(self._execute_module(None, args, task_vars=self.variables))

    def registered(self, host: str, name: str) -> Any:
        """A host's result of an earlier task, or nothing."""
        return plain(self.variables["hostvars"][host].get(name, {}))
