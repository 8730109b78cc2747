#!/usr/bin/python
# Copyright: Rackrail contributors
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: verify
short_description: "Internal: Prove that a service answers correctly"
description:
  - Runs on one of the service's nodes. Waits for the engine, showing its stage, then puts known prompts to every
    data-parallel rank.
  - Fails at once when the engine ends on any of the service's nodes. Without O(probe), it uses the proven release's.
  - It returns C(answers), what each rank was asked and said.
author: Rackrail contributors (!UNKNOWN)
extends_documentation_fragment:
  - rackrail.vllm.attributes.read_only
  - rackrail.vllm.internal
  - rackrail.vllm.probe
  - rackrail.vllm.polled
options:
  service:
    description: The service's name.
    type: str
    required: true
  through_door:
    description: Ask through the front door, and check that it refuses a request with no key.
    type: bool
    default: true
  every_door:
    description: Require all of the service's front doors to work, not only one.
    type: bool
    default: false
  on_trial:
    description: The release has just been started. Its first failure counts, and its supervisor is not waited for.
    type: bool
    default: false
  log_patterns:
    description: Regular expressions that this node's log of the latest start must match, in any case.
    type: list
    elements: str
    default: []
  timeout:
    description: Seconds to wait for the engine to start.
    type: int
    default: 7200
"""

EXAMPLES = "# fmt: text (for an example, see roles/verify/tasks/main.yml)"


from ..module_utils.base import systemd
from ..module_utils.base.changes import Params, Result, run_module
from ..module_utils.base.names import checked_name
from ..module_utils.base.system import NodeError
from ..module_utils.contracts.options import PROBE, as_given
from ..module_utils.contracts.release import Probe
from ..module_utils.engine import engine_log
from ..module_utils.engine.client import Unproven, WrongAnswer
from ..module_utils.service import releases, verification
from ..module_utils.supervision.liveness import first_answer_seconds
from ..module_utils.supervision.state import STARTING, doing, is_stuck

POLL_SECONDS = 5


def prove(params: Params, __: object) -> Result:
    service = checked_name(params["service"])
    if params["probe"]:
        probe: Probe = as_given(params["probe"])
    elif proven := releases.read_service(service)["proven"]:
        probe = proven["probe"]
    else:
        raise NodeError(f"{service} has not been deployed on this node. Run site.yml.")
    try:
        head = verification.await_start(service, probe, POLL_SECONDS, is_candidate=params["on_trial"])
        if head is None:
            seconds = first_answer_seconds(probe, params["timeout"])
            ways = {name: params[name] for name in ("through_door", "every_door")}
            answers = verification.verify(service, probe, timeout=seconds, **ways)
            if absent := verification.unseen_in_log(service, params["log_patterns"]):
                return {"failed": True, "msg": f"no line of its log matches {absent[0]}", "unseen_in_log": True}
            return {"answers": answers}
    except Unproven as failure:
        if params["on_trial"] and (isinstance(failure, WrongAnswer) or " answered 4" in str(failure)):
            releases.log_rejection(service, str(failure))
        return {"failed": True, "msg": str(failure), "wrong_answer": isinstance(failure, WrongAnswer)}
    stage = doing(head)
    if head["phase"] == STARTING:
        stage = engine_log.stage(text for __, text in systemd.journal(releases.engine_unit(service), last=3000))
    if is_stuck(head, params["elapsed"]):
        raise NodeError(f"{head['host']} is still {stage}")
    if params["elapsed"] >= params["timeout"]:
        raise NodeError(f"it was still {stage} after {params['timeout']} s; the service's `start_timeout` allows more")
    return {"progress": stage}


def main() -> None:
    options = {
        "service": {"type": "str", "required": True},
        "probe": {"type": "dict", "options": PROBE},
        "through_door": {"type": "bool", "default": True},
        "every_door": {"type": "bool", "default": False},
        "on_trial": {"type": "bool", "default": False},
        "log_patterns": {"type": "list", "elements": "str", "default": []},
        "timeout": {"type": "int", "default": 7200},
        "elapsed": {"type": "int", "default": 0},
    }
    run_module(options, prove)


if __name__ == "__main__":
    main()
