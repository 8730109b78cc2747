#!/usr/bin/python
# Copyright: Rackrail contributors
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: verify_endpoints
short_description: "Internal: Put known prompts to all of a node's accepted replicas at once"
description:
  - Runs on the replicas' head, and waits for any that is still starting.
  - It fails if any of them does, and returns their services in C(failed_services).
author: Rackrail contributors (!UNKNOWN)
extends_documentation_fragment: [rackrail.vllm.attributes.read_only, rackrail.vllm.internal, rackrail.vllm.polled]
options:
  replicas:
    description: The replicas to ask.
    type: list
    elements: dict
    required: true
    suboptions:
      name: {description: The replica's name., type: str, required: true}
      probe: {description: Where to ask and what to expect., type: dict, required: true}
      through_door: {description: Ask through the front door., type: bool, required: true}
      every_door: {description: Require all of the service's front doors to work., type: bool, required: true}
      url: {description: Shown once the replica has answered., type: str}
"""

EXAMPLES = "# fmt: text (for an example, see roles/service/tasks/steps/verify.yml)"

from ..module_utils.base.changes import Params, Result, run_module
from ..module_utils.base.names import checked_name
from ..module_utils.base.system import NodeError
from ..module_utils.base.threads import side_by_side
from ..module_utils.contracts.options import MAPPING, MAPPINGS, TEXT
from ..module_utils.service.verdicts import verdict_on


def ask(replica: Params, elapsed: int) -> Result:
    probe, ways = replica["probe"], {name: replica[name] for name in ("through_door", "every_door")}
    try:
        return verdict_on(checked_name(replica["name"]), probe, timeout=probe["start_timeout"], elapsed=elapsed, **ways)
    except (NodeError, OSError) as error:
        return {"failed": True, "msg": str(error)}


def ask_all(params: Params, __: object) -> Result:
    verdicts = side_by_side(lambda replica: ask(replica, params["elapsed"]), params["replicas"])
    return {"verdicts": {replica["name"]: verdict for replica, verdict in zip(params["replicas"], verdicts)}}


def main() -> None:
    replica = {
        "name": TEXT,
        "probe": MAPPING,
        **{name: {"type": "bool", "required": True} for name in ("through_door", "every_door")},
        "url": {"type": "str"},
    }
    run_module({"replicas": {**MAPPINGS, "options": replica}, "elapsed": {"type": "int", "default": 0}}, ask_all)


if __name__ == "__main__":
    main()
