"""See the documentation in modules/proxy.py."""

import json

from ..module_utils.base.changes import Params, Result
from ..plugin_utils.actions.action import Action
from ..plugin_utils.base import parsers
from ..plugin_utils.settings.proxy import bypassed_host, proxy_for, proxy_setting

_OPTIONS = {"url": {"type": "raw"}, "bypass": {"type": "raw"}}


class ActionModule(Action):
    options = _OPTIONS

    def act(self, args: Params) -> Result:
        bypass = parsers.list_of(bypassed_host)(args["bypass"] or [])
        proxy = proxy_for(proxy_setting(args["url"] or ""), bypass)
        # As one string: Ansible would blot every value of a secret mapping out of all messages.
        return self.run_on_node({"url": json.dumps(proxy) if proxy else None})
