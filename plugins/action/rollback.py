"""See the documentation in modules/rollback.py."""

import time

from ..module_utils.base.changes import Params, Result
from ..plugin_utils.actions.cluster_action import ClusterAction
from ..plugin_utils.actions.sightings import LEFT_OUT_IN, identified, sighted
from ..plugin_utils.rollout.restart import plan_restart
from ..plugin_utils.rollout.rollback import hosts_left_out, plan_rollback
from ..plugin_utils.settings.cluster import Cluster
from ..plugin_utils.topology.occasion import Occasion, drained

_OPTIONS = {
    "service": {"type": "str", "required": True},
    "only_trials": {"type": "bool", "default": False},
    "restart": {"type": "bool", "default": False},
    "artifacts_in": {"type": "str", "default": "service_way_back"},
}


class ActionModule(ClusterAction):
    options = _OPTIONS | LEFT_OUT_IN

    def decide(self, cluster: Cluster, args: Params) -> Result:
        facts, occasion = self.discovered(cluster, Occasion(now=int(time.time())))
        identified(cluster, sighted(facts, self.variables, args), adopts=False)
        artifacts = {host: self.registered(host, args["artifacts_in"]).get("artifacts", {}) for host in facts}
        name, down, check_mode = args["service"], occasion.down, bool(self.variables.get("ansible_check_mode"))
        if args["restart"]:
            rollout = plan_restart(name, facts, artifacts, down)
        else:
            rollout = plan_rollback(name, facts, artifacts, down, only_trials=args["only_trials"], now=occasion.now)
        failures = [
            f"{host} cannot be reached, so its part of {name} was left as it is: {down[host]}."
            for host in hosts_left_out(name, facts, down)
            if host not in drained(facts) and not args["only_trials"]
        ]
        return {**rollout.to_vars(check_mode=check_mode), "notices": list(rollout.notices), "failures": failures}
