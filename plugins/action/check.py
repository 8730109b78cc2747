"""See the documentation in modules/check.py."""

import secrets
from pathlib import Path

from ansible.utils.display import Display

from ..module_utils.base.changes import Params, Result
from ..module_utils.probes.burn import Burnt
from ..plugin_utils.actions.cluster_action import ClusterAction
from ..plugin_utils.actions.vault_tracing import plain
from ..plugin_utils.base import access
from ..plugin_utils.base.problems import refusal
from ..plugin_utils.checks.redfish import read_firmware
from ..plugin_utils.checks.report import (
    burn_jobs,
    failure_message,
    has_bundle,
    make_report,
    notices,
    paragraphs,
    tolerating,
)
from ..plugin_utils.plan.bundles import bundle_text
from ..plugin_utils.settings.cluster import Cluster

_OPTIONS = {
    "gate": {"type": "bool", "default": False},
    "facts_in": {"type": "str", "default": "rackrail_facts"},
    "bundle": {"type": "str"},
    "burnt_in": {"type": "str"},
}


class ActionModule(ClusterAction):
    options = _OPTIONS

    def decide(self, cluster: Cluster, args: Params) -> Result:
        hosts = [host for host in cluster.hosts if host in self.variables["ansible_play_hosts_all"]]
        discovered = {host: self.registered(host, args["facts_in"]) for host in hosts}
        reached = {host: result["facts"] for host, result in discovered.items() if "facts" in result}
        if args["bundle"] and reached:
            _write_bundle(Path(args["bundle"]), bundle_text(reached))
        if args["gate"]:
            plan = self.variables.get("rackrail_plan")
            public = plain({key: plan[key] for key in plan if key != "work"}) if plan else None
            spared = plain(plan["work"]["unjudged"]) if plan else []
            down = plain(plan["work"]["occasion"]["down"]) if plan else {}
            judged = {host: result for host, result in discovered.items() if host not in (*spared, *down)}
            report = make_report(cluster, judged, plan=public, check_mode=self._task.check_mode)
            report, passed_over = tolerating(report, plain(plan["work"]["tolerated"]) if plan else [])
            for notice in [*passed_over, *notices(report)]:
                Display().warning(notice)
        else:
            firmware = read_firmware({host: cluster.hosts[host] for host in hosts if has_bundle(discovered[host])})
            burnt = self._burnt(hosts, args["burnt_in"]) if args["burnt_in"] else None
            report = make_report(cluster, discovered, firmware=firmware, burnt=burnt)
        if args["gate"] and not report["ok"]:
            return {"failed": True, "msg": failure_message(report), "bad_input": False}
        return {
            "report": report,
            "notices": notices(report),
            "advice": paragraphs(report, ["warn"]),
            "failure": failure_message(report),
            "burn": {"run": secrets.token_hex(6), "jobs": {} if args["gate"] else burn_jobs(cluster, discovered)},
        }

    def _burnt(self, hosts: list[str], variable: str) -> dict[str, Burnt]:
        """A node that went down under the load has failed the test."""
        results = {host: self.registered(host, variable) for host in hosts}
        return {
            host: result.get("burnt")
            or Burnt(engine="its engine", gpus=[], readings=[], last=access.reason_of(result), vendor=None)
            for host, result in results.items()
            if not result.get("skipped")
        }


def _write_bundle(file: Path, text: str) -> None:
    try:
        file.write_text(text)
    except OSError as error:
        raise refusal(f"cannot write the bundle to {file} ({error.strerror})", "Give another path.") from error
