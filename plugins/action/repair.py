"""See the documentation in modules/repair.py."""

from ..module_utils.base.changes import Params, Result
from ..plugin_utils.actions.cluster_action import ClusterAction
from ..plugin_utils.base.problems import did_you_mean, refusal
from ..plugin_utils.checks.report import make_report
from ..plugin_utils.plan.repairs import mended, to_evacuate
from ..plugin_utils.settings.cluster import Cluster

_OPTIONS = {name: {"type": "list", "elements": "str", "default": []} for name in ("named", "answering")}


class ActionModule(ClusterAction):
    options = _OPTIONS

    def decide(self, cluster: Cluster, args: Params) -> Result:
        for name in (name for name in args["named"] if name not in cluster.hosts):
            raise refusal(f"there is no node {name}", did_you_mean(name, cluster.hosts))
        facts, occasion = self.discovered(cluster, self.occasion())
        if not any(found["membership"] for found in facts.values()):
            raise refusal(
                "no node has a deployment to repair", "Run `rackrail deploy`, or stop the timer that runs this."
            )
        report = make_report(cluster, {host: {"facts": found} for host, found in facts.items()})
        passing = [host for host, checked in report["hosts"].items() if checked["status"] != "fail"]
        back = mended(facts, set(passing) - set(args["named"]))
        evacuated = {*to_evacuate(facts, occasion, args["answering"]), *args["named"]} - set(back)
        return {"evacuated": sorted(evacuated), "mended": back}
