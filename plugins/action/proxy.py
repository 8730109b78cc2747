"""See the documentation in modules/proxy.py."""

import json
from typing import Any

from ansible.plugins.action import ActionBase

from ..plugin_utils.actions.vault_tracing import plain
from ..plugin_utils.base import parsers
from ..plugin_utils.base.problems import Refusal
from ..plugin_utils.settings.proxy import bypassed_host, proxy_for, proxy_setting


class ActionModule(ActionBase):
    _VALID_ARGS = frozenset({"url", "bypass"})

    def run(self, tmp: None = None, task_vars: dict[str, Any] | None = None) -> dict[str, Any]:
        super().run(tmp, task_vars)
        args = plain(self._task.args)
        try:
            bypass = parsers.list_of(bypassed_host)(args.get("bypass") or [])
            proxy = proxy_for(proxy_setting(args.get("url") or ""), bypass)
        except Refusal as refused:
            return {"failed": True, "msg": str(refused), "bad_input": True}
        # As one string: Ansible would blot every value of a secret mapping out of all messages.
        return dict(self._execute_module(None, {"url": json.dumps(proxy) if proxy else None}, task_vars=task_vars))
