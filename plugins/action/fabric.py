"""See the documentation in modules/fabric.py."""

import secrets

from ansible.utils.display import Display

from ..module_utils.base.changes import Params, Result
from ..plugin_utils.actions.action import Action
from ..plugin_utils.actions.vault_tracing import plain
from ..plugin_utils.fabric import report as reports
from ..plugin_utils.fabric.model import Fabric
from ..plugin_utils.fabric.stages import STAGES, advance

_OPTIONS = {
    "stages": {"type": "list", "elements": "str", "choices": list(STAGES), "default": list(STAGES)},
    "after": {"type": "str", "choices": list(STAGES)},
    "requested": {"type": "bool", "default": True},
    "fail": {"type": "bool", "default": True},
    "last_in": {"type": "str", "default": "fabric_result"},
    "measured_in": {"type": "str", "default": "fabric_measured"},
}


class ActionModule(Action):
    options = _OPTIONS
    _requires_connection = False

    def act(self, args: Params) -> Result:
        described = plain(self.variables["rackrail_plan"]["work"]["fabric"])
        fabric = Fabric.read(described, self.variables["ansible_play_hosts"], requested=args["requested"])
        last = self.variables.get(args["last_in"], {})
        hosts = last["hosts"] if args["after"] else []
        measured = {host: self.registered(host, args["measured_in"])["measurements"] for host in hosts}
        before = plain(last.get("report")) or reports.blank(fabric)
        report, stage, rounds = advance(fabric, before, args["stages"], args["after"], measured)
        if stage is None:
            tests = [test for name in args["stages"] for test in STAGES[name].tests]
            for notice in reports.notices(report, tests):
                Display().warning(notice)
            if args["fail"] and not report["ok"]:
                return {"failed": True, "msg": reports.failure_message(report), "bad_input": False}
        return {
            "report": report,
            "notices": reports.notices(report, report["tests"]),
            "stage": stage,
            "rounds": rounds,
            "hosts": list(dict.fromkeys(host for jobs in rounds for host in jobs)),
            "run": secrets.token_hex(6),
        }
