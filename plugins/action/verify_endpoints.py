"""See the documentation in modules/verify_endpoints.py."""

from typing import Any

from ansible.utils.display import Display

from ..module_utils.base.changes import Params, Result
from ..module_utils.base.names import service_of
from ..plugin_utils.actions.polling import PollingAction
from ..plugin_utils.actions.vault_tracing import plain
from ..plugin_utils.rollout.failure_message import endpoint_failure


class ActionModule(PollingAction):
    subject = "waiting"

    def act(self, args: Params) -> Result:
        self._verdicts: dict[str, Any] = {}
        result = super().act(args)
        if "verdicts" not in result:
            # The module itself has failed, so no replica counts as verified.
            return {**result, "failed_services": [service_of(one["name"]) for one in args["replicas"]]}
        failed = {name: verdict for name, verdict in self._verdicts.items() if verdict.get("failed")}
        for replica in args["replicas"]:
            if replica.get("url") and replica["name"] not in failed:
                Display().display(f"{service_of(replica['name'])} answers at {replica['url']}")
        if not failed:
            return {"verdicts": self._verdicts}
        message = "\n".join(endpoint_failure(name, verdict) for name, verdict in failed.items())
        return {"failed": True, "msg": message, "bad_input": False, "failed_services": list(map(service_of, failed))}

    def run_on_node(self, args: Params) -> Result:
        """Each poll asks only the replicas that were still starting at the last."""
        waiting = [replica for replica in args["replicas"] if replica["name"] not in self._verdicts]
        result = super().run_on_node({**args, "replicas": waiting})
        verdicts = plain(result.get("verdicts", {}))
        self._verdicts |= {name: verdict for name, verdict in verdicts.items() if "progress" not in verdict}
        starting = [f"{name}: {verdict['progress']}" for name, verdict in verdicts.items() if "progress" in verdict]
        return {**result, "progress": "; ".join(starting)} if starting else result
