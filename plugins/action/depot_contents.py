"""See the documentation in modules/depot_contents.py."""

from ansible.utils.display import Display

from ..module_utils.base.changes import Params, Result
from ..plugin_utils.actions.cluster_action import ClusterAction
from ..plugin_utils.depot.contents import contents
from ..plugin_utils.settings.cluster import Cluster

_OPTIONS = {"facts": {"type": "dict", "required": True}, "kernel": {"type": "str"}}


class ActionModule(ClusterAction):
    options = _OPTIONS

    def decide(self, cluster: Cluster, args: Params) -> Result:
        wanted = contents(cluster, args["facts"]["host"], args["kernel"])
        for notice in wanted["notices"]:
            Display().warning(notice)
        return dict(wanted)
