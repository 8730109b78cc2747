"""See the documentation in modules/rails.py."""

from ansible.errors import AnsibleConnectionFailure

from ..module_utils.base.changes import Params, Result
from ..plugin_utils.actions.action import Action


class ActionModule(Action):
    def act(self, args: Params) -> Result:
        try:
            tried = self.run_on_node(args)
            if not tried.pop("is_pending", False):
                return tried
            # An open connection can outlive a change that would refuse a new one.
            self._connection.reset()
            if args.get("hold"):
                return tried
            kept = self.run_on_node({**args, "keep": True})
        except AnsibleConnectionFailure as error:
            seconds = args.get("revert_after", 120)
            message = (
                f"The node has been cut off since its rails changed. It will undo the change by itself "
                f"within {seconds} s. Check that no rail or rail subnet carries SSH. ({str(error).strip()})"
            )
            return {"failed": True, "msg": message}
        return kept if kept.get("failed") else tried
