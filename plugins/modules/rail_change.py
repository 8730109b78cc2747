#!/usr/bin/python
# Copyright: Rackrail contributors
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: rail_change
short_description: "Internal: Take the steps around a change to the rails of a cluster that is serving"
description:
  - M(rackrail.vllm.rails) makes the change itself.
author: Rackrail contributors (!UNKNOWN)
extends_documentation_fragment: [rackrail.vllm.attributes, rackrail.vllm.internal]
options:
  step:
    description: What to do.
    type: str
    required: true
    choices:
      check_cabling: Require each NIC of O(tests) to be on its rail's network. This changes nothing.
      give_spares: Give the NICs exactly O(spare_addresses) beside their own, until the next boot.
      prove: Send full-size packets as O(tests) say, and return the C(faults).
      undo: Undo a change that has not been kept yet.
  tests:
    description: For each rail, its NIC and the peers to try, from M(rackrail.vllm.plan).
    type: list
    elements: dict
    default: []
    suboptions:
      rail: {description: The rail's number., type: int, required: true}
      interface: {description: Its NIC., type: str, required: true}
      source: {description: The address to send from., type: str, required: true}
      targets: {description: The peers. One must answer., type: list, elements: dict, required: true}
  spare_addresses:
    description: Addresses with their prefix lengths, by NIC.
    type: dict
    default: {}
"""

EXAMPLES = "# fmt: text (for an example, see roles/service/tasks/steps/rail_change.yml)"


from ..module_utils.base.changes import Changes, Params, Result, run_module
from ..module_utils.base.system import NodeError
from ..module_utils.contracts.options import MAPPINGS, NUMBER, TEXT
from ..module_utils.network import rails, spare_addresses
from ..module_utils.probes import rail_tests


def take_step(params: Params, changes: Changes) -> Result:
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
    test = {"rail": NUMBER, "interface": TEXT, "source": TEXT, "targets": MAPPINGS}
    options = {
        "step": {"type": "str", "required": True, "choices": ["check_cabling", "give_spares", "prove", "undo"]},
        "tests": {"type": "list", "elements": "dict", "default": [], "options": test},
        "spare_addresses": {"type": "dict", "default": {}},
    }
    run_module(options, take_step)


if __name__ == "__main__":
    main()
