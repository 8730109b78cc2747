"""See the documentation in modules/discover.py."""

import time
from typing import Any

from ansible.errors import AnsibleConnectionFailure
from ansible.plugins.action import ActionBase


class ActionModule(ActionBase):
    def run(self, tmp: None = None, task_vars: dict[str, Any] | None = None) -> dict[str, Any]:
        super().run(tmp, task_vars)
        before = time.time()
        try:
            result: dict[str, Any] = self._execute_module("rackrail.vllm.discover", task_vars=task_vars)
        except AnsibleConnectionFailure as error:
            # The plan reports all such nodes in one message, with the fix.
            return {
                "changed": False,
                "reason": str(error).strip().rpartition("via ssh: ")[2].rpartition("over ssh: ")[2].rstrip("."),
            }
        # The node read its clock somewhere in between.
        return {**result, "between": [before, time.time()]}
