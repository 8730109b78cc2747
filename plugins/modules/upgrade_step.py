#!/usr/bin/python
# Copyright: Rackrail contributors
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: upgrade_step
short_description: "Internal: Take one step of an upgrade on a node"
description:
  - From its beginning to its end, the node's replicas may run but take no requests.
author: Rackrail contributors (!UNKNOWN)
extends_documentation_fragment: [rackrail.vllm.attributes, rackrail.vllm.internal]
options:
  state:
    description: The step to take.
    type: str
    required: true
    choices:
      listed: Refresh the package lists, even in check mode, and return the security C(updates).
      begun: Mark the node.
      released: Release Rackrail's hold on the kernel, and return how the package manager is to be run.
      ended: Let requests in again.
  changed:
    description: What the upgrade changes, for the history.
    type: str
    default: ""
  needs_a_boot:
    description: Whether the node is to be rebooted, whatever its drivers need.
    type: bool
    default: false
"""

EXAMPLES = "# fmt: text (for an example, see playbooks/tasks/upgrade_nodes.yml)"

from ..module_utils.base.changes import Changes, Params, Result, run_module
from ..module_utils.hardware.machine import read_system
from ..module_utils.roster import standing
from ..module_utils.service import upgrade_mark
from ..module_utils.software import proxy, updates


def step(params: Params, changes: Changes) -> Result | None:
    state, manager = params["state"], read_system()["manager"]
    if state == "listed":
        return {"updates": updates.read_updates(manager)}
    if state == "released":
        if manager:
            updates.release_kernel(changes, manager)
        return {"manager": manager, "no_proxy": proxy.variables().get("no_proxy", "")}
    if state == "begun":
        upgrade_mark.begin(changes, params["changed"], needs_a_boot=params["needs_a_boot"])
    else:
        upgrade_mark.end(changes)
    if not changes.check_mode:
        standing.enforce()
    return None


def main() -> None:
    options = {
        "state": {"type": "str", "required": True, "choices": ["listed", "begun", "released", "ended"]},
        "changed": {"type": "str", "default": ""},
        "needs_a_boot": {"type": "bool", "default": False},
    }
    run_module(options, step)


if __name__ == "__main__":
    main()
