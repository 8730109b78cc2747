#!/usr/bin/python
# Copyright: Rackrail contributors
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: rail_change
short_description: The steps around a change to the rails of a cluster that is serving
description:
  - M(rackrail.vllm.rails) makes the change itself.
author: Rackrail contributors (!UNKNOWN)
extends_documentation_fragment: rackrail.vllm.attributes
options:
  step:
    description: What to do.
    type: str
    required: true
    choices:
      check_cabling: Require each NIC of O(tests) to be on its rail's network. This changes nothing.
      give_spares: Give the NICs exactly O(spare_addresses) beside their own, until the next boot.
      prove: Send full-size packets as O(tests) say, and return the faults.
      undo: Undo a change that is on trial.
  tests:
    description: For each rail, its NIC and the peers to try, from M(rackrail.vllm.plan).
    type: list
    elements: dict
    default: []
  spare_addresses:
    description: Addresses with their prefix lengths, by NIC.
    type: dict
    default: {}
"""

EXAMPLES = r"""
- name: Take the spare addresses away
  rackrail.vllm.rail_change:
    step: give_spares
"""

RETURN = r"""
faults:
  description: What is wrong with each rail that fails.
  returned: for V(prove)
  type: list
  elements: str
"""

from typing import Any

from ..module_utils.base.changes import Changes, run_module
from ..module_utils.base.system import NodeError
from ..module_utils.network import rails, spare_addresses
from ..module_utils.probes import rail_tests


def take_step(params: dict[str, Any], changes: Changes) -> dict[str, Any]:
    step = params["step"]
    if step == "give_spares":
        spare_addresses.give(changes, params["spare_addresses"])
    elif step == "undo":
        rails.undo(changes)
    elif step == "prove":
        return {"faults": [] if changes.check_mode else rail_tests.packet_faults(params["tests"])}
    elif not changes.check_mode and (faults := rail_tests.cabling_faults(params["tests"])):
        fix = "Check the order of rackrail_rail_interfaces, and the cables."
        raise NodeError(f"{'; '.join(faults)}. The rails and the services were not touched.\n  {fix}")
    return {}


def main() -> None:
    options = {
        "step": {"type": "str", "required": True, "choices": ["check_cabling", "give_spares", "prove", "undo"]},
        "tests": {"type": "list", "elements": "dict", "default": []},
        "spare_addresses": {"type": "dict", "default": {}},
    }
    run_module(options, take_step)


if __name__ == "__main__":
    main()
