"""See the documentation in modules/prune.py."""

from ..module_utils.base.changes import Params, Result
from ..plugin_utils.actions.cluster_action import ClusterAction
from ..plugin_utils.base import access
from ..plugin_utils.plan.pruning import unneeded
from ..plugin_utils.settings.cluster import Cluster

_OPTIONS = {
    "stock_in": {"type": "str", "required": True},
    "folders": {"type": "list", "elements": "str", "default": []},
    "only": {"type": "list", "elements": "str"},
}


class ActionModule(ClusterAction):
    options = _OPTIONS

    def decide(self, cluster: Cluster, args: Params) -> Result:
        results = {host: self.registered(host, args["stock_in"]) for host in cluster.hosts}
        stocks = {host: result["stock"] for host, result in results.items() if "stock" in result}
        items = unneeded(cluster, stocks, args["folders"])
        return {
            "unneeded": [item for item in items if args["only"] is None or item["id"] in args["only"]],
            "missing": {host: access.reason_of(result) for host, result in results.items() if host not in stocks},
        }
