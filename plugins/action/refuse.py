"""See the documentation in modules/refuse.py."""

from ..module_utils.base.changes import Params, Result
from ..plugin_utils.actions.action import Action

_OPTIONS = {"msg": {"type": "str", "required": True}}


class ActionModule(Action):
    options = _OPTIONS
    _requires_connection = False

    def act(self, args: Params) -> Result:
        return {"failed": True, "msg": args["msg"], "bad_input": True}
