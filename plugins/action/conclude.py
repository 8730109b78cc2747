"""See the documentation in modules/conclude.py."""

from ..module_utils.base.changes import Params, Result
from ..plugin_utils.actions.action import Action

_OPTIONS = {name: {"type": "list", "elements": "str", "default": []} for name in ("failures", "failed")}


class ActionModule(Action):
    options = _OPTIONS
    _requires_connection = False

    def act(self, args: Params) -> Result:
        news, failed = "\n".join(args["failures"]), ", ".join(sorted(args["failed"]))
        recalled = f"These have failed, for the reasons above: {failed}." if args["failed"] else ""
        if not (news or recalled):
            return {}
        # The command has shown the earlier failures in full, and takes only the `news`.
        return {"failed": True, "msg": f"{recalled}\n{news}".strip(), "news": news, "bad_input": False}
