"""See the documentation in modules/model.py."""

import json

from ..module_utils.base.changes import Params, Result
from ..plugin_utils.actions.polling import PollingAction
from ..plugin_utils.actions.vault_tracing import plain
from ..plugin_utils.base import parsers


class ActionModule(PollingAction):
    subject = "downloading {id}"

    def act(self, args: Params) -> Result:
        env = parsers.environment(plain(args.get("env") or {}))
        # As one string: Ansible would blot every value of a secret mapping, such as "1", out of all messages.
        args["env"] = json.dumps({name: value for name, value in env.items() if value is not None})
        return super().act(args)
