"""See the documentation in modules/fabric.py."""

import secrets
from typing import Any

from ansible.plugins.action import ActionBase
from ansible.utils.display import Display

from ..plugin_utils.actions.vault_tracing import plain
from ..plugin_utils.fabric import report as reports
from ..plugin_utils.fabric.model import Fabric
from ..plugin_utils.fabric.stages import STAGES, advance

_OPTIONS = {
    "stages": {"type": "list", "elements": "str", "choices": list(STAGES), "default": list(STAGES)},
    "after": {"type": "str", "choices": list(STAGES)},
    "requested": {"type": "bool", "default": True},
    "fail": {"type": "bool", "default": True},
}


class ActionModule(ActionBase):
    _VALID_ARGS = frozenset(_OPTIONS)
    _requires_connection = False

    def run(self, tmp: None = None, task_vars: dict[str, Any] | None = None) -> dict[str, Any]:
        super().run(tmp, task_vars)
        variables, args = task_vars or {}, self.validate_argument_spec(_OPTIONS)[1]
        described = plain(variables["rackrail_plan"]["work"]["fabric"])
        fabric = Fabric.read(described, variables["ansible_play_hosts"], requested=args["requested"])
        last = variables.get("fabric_result", {})
        measured = {
            host: plain(variables["hostvars"][host]["fabric_measured"]["measurements"])
            for host in (last["hosts"] if args["after"] else ())
        }
        before = plain(last.get("report")) or reports.blank(fabric)
        report, stage, rounds = advance(fabric, before, args["stages"], args["after"], measured)
        if stage is None:
            tests = [test for name in args["stages"] for test in STAGES[name].tests]
            for notice in reports.notices(report, tests):
                Display().warning(notice)
            if args["fail"] and not report["ok"]:
                return {"failed": True, "msg": reports.failure_message(report), "bad_input": False}
        return {
            "changed": False,
            "report": report,
            "notices": reports.notices(report, report["tests"]),
            "stage": stage,
            "rounds": rounds,
            "hosts": list(dict.fromkeys(host for jobs in rounds for host in jobs)),
            "run": secrets.token_hex(6),
        }
