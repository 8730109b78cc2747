"""See the documentation in modules/pack.py."""

import hashlib
from pathlib import Path
from typing import Any

from ansible import constants
from ansible.plugins.action import ActionBase

from ..plugin_utils.base.problems import Refusal
from ..plugin_utils.base.zip_archive import pack_folder


class ActionModule(ActionBase):
    _requires_connection = False

    def run(self, tmp: None = None, task_vars: dict[str, Any] | None = None) -> dict[str, Any]:
        super().run(tmp, task_vars)
        options = {"folders": {"type": "dict", "required": True}, "destination": {"type": "str", "required": True}}
        __, args = self.validate_argument_spec(options)
        sources, archives = {}, {}
        for name, folder in args["folders"].items():
            try:
                # From a file's address, Ray takes what is inside the archive's one folder.
                content = pack_folder(Path(folder), inside="code")
            except Refusal as refused:
                return {"failed": True, "msg": str(refused), "bad_input": True}
            source = Path(constants.DEFAULT_LOCAL_TMP, f"app-{name}-{hashlib.sha256(content).hexdigest()[:16]}.zip")
            source.write_bytes(content)
            sources[name], archives[name] = str(source), f"{args['destination']}/{source.name}"
        return {"changed": False, "sources": sources, "archives": archives}
