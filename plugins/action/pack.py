"""See the documentation in modules/pack.py."""

import hashlib
from pathlib import Path

from ansible import constants

from ..module_utils.base.changes import Params, Result
from ..plugin_utils.actions.action import Action
from ..plugin_utils.base.zip_archive import pack_folder

_OPTIONS = {"folders": {"type": "dict", "required": True}, "destination": {"type": "str", "required": True}}


class ActionModule(Action):
    options = _OPTIONS
    _requires_connection = False

    def act(self, args: Params) -> Result:
        sources, archives = {}, {}
        for name, folder in args["folders"].items():
            # From a file's address, Ray takes what is inside the archive's one folder.
            content = pack_folder(Path(folder), inside="code")
            source = Path(constants.DEFAULT_LOCAL_TMP, f"app-{name}-{hashlib.sha256(content).hexdigest()[:16]}.zip")
            source.write_bytes(content)
            sources[name], archives[name] = str(source), f"{args['destination']}/{source.name}"
        return {"sources": sources, "archives": archives}
