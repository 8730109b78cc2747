"""See the documentation in modules/open_webui.py."""

import json
from pathlib import Path
from typing import Any

from ansible.plugins.action import ActionBase

from ..module_utils.base.system import read_line
from ..module_utils.webui.files import Settings
from ..plugin_utils.actions.vault_tracing import plain
from ..plugin_utils.base.parsers import read_settings
from ..plugin_utils.base.problems import Refusal, refusal
from ..plugin_utils.components.webui.settings import WebUi
from ..plugin_utils.settings.front_door import Keys, Tls, door_secrets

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
                passed["settings"] = json.dumps(
                    self._settings(args, Path((task_vars or {}).get("inventory_dir") or "."))
                )
        except Refusal as refused:
            return {"failed": True, "msg": str(refused), "bad_input": True}
        return dict(self._execute_module(None, passed, task_vars=task_vars))

    def _settings(self, args: dict[str, Any], inventory_folder: Path) -> Settings:
        webui, connections = read_settings(WebUi, args["settings"]), args["connections"]
        for connection in (connection for connection in connections if connection.get("certificate_file")):
            connection["certificate"] = read_line(Path(connection["certificate_file"]))
        settings = webui.on_node(connections, [self._key(connection.get("key_file")) for connection in connections])
        if isinstance(webui.tls, Tls):
            secrets = door_secrets(Keys(), webui.tls, inventory_folder)
            settings["certificate"], settings["key"] = secrets["certificate"], secrets["key"]
        elif webui.tls:
            raise refusal("only a deployment can issue its certificate", "Run site.yml, or give one.", "tls")
        return settings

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
