"""See the documentation in modules/model.py."""

import json
from typing import Any

from ..plugin_utils.actions.polling import PollingAction
from ..plugin_utils.actions.vault_tracing import plain
from ..plugin_utils.base import parsers


class ActionModule(PollingAction):
    def run(self, tmp: None = None, task_vars: dict[str, Any] | None = None) -> dict[str, Any]:
        super().run(tmp, task_vars)
        args = dict(self._task.args)
        env = parsers.environment(plain(args.get("env") or {}))
        # As one string: Ansible would blot every value of a secret mapping, such as "1", out of all messages.
        args["env"] = json.dumps({name: value for name, value in env.items() if value is not None})
        return self.poll("rackrail.vllm.model", args, task_vars or {}, f"downloading {args.get('id')}")
