"""See the documentation in modules/export.py."""

from ..module_utils.base.changes import Params, Result
from ..plugin_utils.actions.cluster_action import ClusterAction
from ..plugin_utils.actions.sightings import LEFT_OUT_IN, identified, sighted
from ..plugin_utils.base.parsers import read_settings
from ..plugin_utils.base.typed_paths import expanded
from ..plugin_utils.exports.formats import Request, export, write_files
from ..plugin_utils.plan.absence import unreachable
from ..plugin_utils.settings.cluster import Cluster
from ..plugin_utils.topology.occasion import Occasion

_OPTIONS = {
    "folder": {"type": "str", "required": True},
    "offline": {"type": "bool", "default": False},
    "force": {"type": "bool", "default": False},
    **{name: {"type": "raw"} for name in Request.__annotations__},
}


class ActionModule(ClusterAction):
    options = _OPTIONS | LEFT_OUT_IN

    def decide(self, cluster: Cluster, args: Params) -> Result:
        request = read_settings(Request, {name: args[name] for name in Request.__annotations__})
        facts, occasion = ({}, Occasion()) if args["offline"] else self.discovered(cluster, self.occasion())
        if occasion.down:
            raise unreachable(occasion.down)
        files, notices = export(identified(cluster, sighted(facts, self.variables, args), adopts=True), facts, request)
        folder = expanded(args["folder"]).absolute()
        changed = write_files(folder, files, force=args["force"], check_mode=self._task.check_mode)
        return {"changed": changed, "files": [str(folder / name) for name in files], "notices": notices}
