"""See the documentation in modules/export.py."""

from pathlib import Path
from typing import Any

from ..plugin_utils.actions.cluster_action import ClusterAction, discovered
from ..plugin_utils.actions.sightings import identified, sighted
from ..plugin_utils.actions.vault_tracing import plain
from ..plugin_utils.base.parsers import read_settings
from ..plugin_utils.exports.formats import Request, export, write_files
from ..plugin_utils.settings.cluster import Cluster

_OPTIONS = {
    "folder": {"type": "str", "required": True},
    "offline": {"type": "bool", "default": False},
    "force": {"type": "bool", "default": False},
    **{name: {"type": "raw"} for name in Request.__annotations__},
}


class ActionModule(ClusterAction):
    _VALID_ARGS = frozenset(_OPTIONS)

    def decide(self, cluster: Cluster, task_vars: dict[str, Any]) -> dict[str, Any]:
        __, args = self.validate_argument_spec(_OPTIONS)
        request = read_settings(Request, {name: plain(args[name]) for name in Request.__annotations__})
        facts = {} if args["offline"] else discovered(cluster, task_vars)
        files, notices = export(identified(cluster, sighted(facts, task_vars), adopts=True), facts, request)
        folder = Path(args["folder"]).expanduser().absolute()
        changed = write_files(folder, files, force=args["force"], check_mode=self._task.check_mode)
        return {"changed": changed, "files": [str(folder / name) for name in files], "notices": notices}
