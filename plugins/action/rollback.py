"""See the documentation in modules/rollback.py."""

from ..module_utils.base.changes import Params, Result
from ..plugin_utils.actions.cluster_action import ClusterAction
from ..plugin_utils.actions.sightings import LEFT_OUT_IN, identified, sighted
from ..plugin_utils.rollout.rollback import plan_rollback
from ..plugin_utils.settings.cluster import Cluster

_OPTIONS = {
    "service": {"type": "str", "required": True},
    "only_trials": {"type": "bool", "default": False},
    "artifacts_in": {"type": "str", "default": "service_way_back"},
}


class ActionModule(ClusterAction):
    options = _OPTIONS | LEFT_OUT_IN

    def decide(self, cluster: Cluster, args: Params) -> Result:
        facts = self.discovered(cluster)
        identified(cluster, sighted(facts, self.variables, args), adopts=False)
        artifacts = {host: self.registered(host, args["artifacts_in"]).get("artifacts", {}) for host in facts}
        rollout = plan_rollback(args["service"], facts, artifacts, only_trials=args["only_trials"])
        steps = rollout.to_vars(check_mode=bool(self.variables.get("ansible_check_mode")))
        return {"steps": steps, "notices": list(rollout.notices)}
