"""See the documentation in modules/rollback.py."""

from typing import Any

from ..plugin_utils.actions.cluster_action import ClusterAction, discovered
from ..plugin_utils.actions.sightings import identified, sighted
from ..plugin_utils.actions.vault_tracing import plain
from ..plugin_utils.rollout.rollback import plan_rollback
from ..plugin_utils.settings.cluster import Cluster

_OPTIONS = {"service": {"type": "str", "required": True}, "only_trials": {"type": "bool", "default": False}}


class ActionModule(ClusterAction):
    _VALID_ARGS = frozenset(_OPTIONS)

    def decide(self, cluster: Cluster, task_vars: dict[str, Any]) -> dict[str, Any]:
        __, args = self.validate_argument_spec(_OPTIONS)
        facts = discovered(cluster, task_vars)
        identified(cluster, sighted(facts, task_vars), adopts=False)
        artifacts = {
            host: plain(task_vars["hostvars"][host].get("service_way_back", {})).get("artifacts", {}) for host in facts
        }
        rollout = plan_rollback(args["service"], facts, artifacts, only_trials=args["only_trials"])
        steps = rollout.to_vars(check_mode=bool(task_vars.get("ansible_check_mode")))
        return {"steps": steps, "notices": list(rollout.notices)}
