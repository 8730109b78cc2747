"""See the documentation in modules/reboots.py."""

from ansible.utils.display import Display

from ..module_utils.base.changes import Params, Result
from ..plugin_utils.actions.action import Action
from ..plugin_utils.base.problems import Refusal
from ..plugin_utils.metal.reboots import batches, require_none_left

_OPTIONS = {"needs": {"type": "dict", "required": True}, "done": {"type": "bool", "default": False}}


class ActionModule(Action):
    options = _OPTIONS
    _requires_connection = False

    def act(self, args: Params) -> Result:
        needs = {host: result["need"] for host, result in args["needs"].items()}
        order = [] if args["done"] else batches(needs)
        rebooted = {host for batch in order for host in batch}
        try:
            if self._task.check_mode or not order:
                require_none_left({host: need for host, need in needs.items() if host not in rebooted})
        except Refusal as refused:
            if not self._task.check_mode:
                raise
            Display().warning(f"The run would stop here. {refused}")
        return {"batches": order}
