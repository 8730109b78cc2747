"""See the documentation in modules/open_webui.py."""

from __future__ import annotations

import json
from pathlib import Path
from typing import Any

from ansible.plugins.action import ActionBase

from ..plugin_utils.ansible_inventory import plain
from ..plugin_utils.problems import Refusal, refusal
from ..plugin_utils.values import read_record
from ..plugin_utils.webui_settings import WebUi

_OPTIONS = {
    "state": {"type": "str", "default": "present", "choices": ["present", "absent"]},
    "settings": {"type": "raw", "default": {}},
    "connections": {"type": "list", "elements": "dict", "default": []},
}


class ActionModule(ActionBase):
    def run(self, tmp: None = None, task_vars: dict[str, Any] | None = None) -> dict[str, Any]:
        super().run(tmp, task_vars)
        args = plain(self.validate_argument_spec(_OPTIONS)[1])
        passed = {"state": args["state"]}
        try:
            if args["state"] == "present":
                keys = [self._key(own.get("key_file")) for own in args["connections"]]
                passed["settings"] = json.dumps(read_record(WebUi, args["settings"]).on_node(args["connections"], keys))
        except Refusal as refused:
            return {"failed": True, "msg": str(refused), "bad_input": True}
        return dict(self._execute_module(None, passed, task_vars=task_vars))

    def _key(self, file: str | None) -> str:
        if not file or (self._task.check_mode and not Path(file).exists()):
            return ""
        try:
            key = Path(file).read_text().strip()
        except OSError as error:
            raise refusal(f"cannot read the key in {file} ({error.strerror})", "Run without --limit.") from error
        if ";" in key:
            raise refusal(f"Open WebUI would split the key in {file} at its semicolon", "Give the service another key.")
        return key
