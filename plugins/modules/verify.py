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

from ..module_utils.base.changes import Params, Result, run_module
from ..module_utils.base.names import checked_name
from ..module_utils.base.system import NodeError
from ..module_utils.contracts.options import PROBE, as_given
from ..module_utils.contracts.release import Probe
from ..module_utils.service import releases
from ..module_utils.service.verdicts import verdict_on


def prove(params: Params, __: object) -> Result:
    service = checked_name(params["service"])
    if params["probe"]:
        probe: Probe = as_given(params["probe"])
    elif proven := releases.read_service(service)["proven"]:
        probe = proven["probe"]
    else:
        raise NodeError(f"{service} has not been deployed on this node. Run site.yml.")
    names = ("through_door", "every_door", "log_patterns", "timeout", "elapsed")
    return verdict_on(service, probe, is_candidate=params["on_trial"], **{name: params[name] for name in names})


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
