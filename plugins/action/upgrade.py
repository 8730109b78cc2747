"""See the documentation in modules/upgrade.py."""

from ..module_utils.base.changes import Params, Result
from ..plugin_utils.actions.cluster_action import ClusterAction
from ..plugin_utils.metal.plan import plan_machines
from ..plugin_utils.plan.upgrades import plan_upgrade
from ..plugin_utils.settings.cluster import Cluster

_OPTIONS = {
    "status": {"type": "dict", "required": True},
    "listed_in": {"type": "str", "required": True},
    "force": {"type": "bool", "default": False},
}


class ActionModule(ClusterAction):
    options = _OPTIONS

    def decide(self, cluster: Cluster, args: Params) -> Result:
        facts, __ = self.discovered(cluster, self.occasion())
        updates = {host: self.registered(host, args["listed_in"]).get("updates") for host in facts}
        machines = plan_machines(cluster, facts, "upgrade")
        return dict(plan_upgrade(cluster, facts, machines, updates, args["status"], force=args["force"]))
