"""See the documentation in modules/open_webui.py."""

import json
from pathlib import Path

from ..module_utils.base.changes import Params, Result
from ..module_utils.base.system import read_line
from ..module_utils.contracts.options import WEBUI_CONNECTION
from ..module_utils.webui.files import WebUiSpec
from ..plugin_utils.actions.action import Action
from ..plugin_utils.base.parsers import read_settings
from ..plugin_utils.base.problems import refusal
from ..plugin_utils.components.webui.settings import WebUi
from ..plugin_utils.settings.front_door import Keys, Tls, door_secrets

_OPTIONS = {
    "state": {"type": "str", "default": "present", "choices": ["present", "absent"]},
    "settings": {"type": "raw", "default": {}},
    "connections": {"type": "list", "elements": "dict", "default": [], "options": WEBUI_CONNECTION},
}


class ActionModule(Action):
    options = _OPTIONS

    def act(self, args: Params) -> Result:
        if args["state"] == "absent":
            return self.run_on_node({"state": "absent"})
        settings = self._settings(args, Path(self.variables.get("inventory_dir") or "."))
        return self.run_on_node({"state": "present", "settings": json.dumps(settings)})

    def _settings(self, args: Params, inventory_folder: Path) -> WebUiSpec:
        webui, connections = read_settings(WebUi, args["settings"]), args["connections"]
        for connection in connections:
            if connection["certificate_file"]:
                connection["certificate"] = read_line(Path(connection["certificate_file"]))
        settings = webui.on_node(connections, [self._key(connection["key_file"]) for connection in connections])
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
