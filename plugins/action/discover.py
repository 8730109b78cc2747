"""See the documentation in modules/discover.py."""

import time

from ansible.errors import AnsibleConnectionFailure

from ..module_utils.base.changes import Params, Result
from ..plugin_utils.actions.action import Action


class ActionModule(Action):
    def act(self, args: Params) -> Result:
        before = time.time()
        try:
            result = self.run_on_node(args)
        except AnsibleConnectionFailure as error:
            # The plan reports all such nodes in one message, with the fix.
            return {"reason": str(error).strip().rpartition("via ssh: ")[2].rpartition("over ssh: ")[2].rstrip(".")}
        # The node read its clock somewhere in between.
        return {**result, "between": [before, time.time()]}
