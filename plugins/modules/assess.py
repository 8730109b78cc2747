#!/usr/bin/python
# Copyright: Rackrail contributors
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: assess
short_description: "Internal: Work out what one of the roles that prepare a machine has to do"
description:
  - Reads the node, and gives its state and the settings to the function that the plan uses for that role.
  - It returns C(steps) for the C(steps) role or, for V(reboot), the node's C(need) of one.
author: Rackrail contributors (!UNKNOWN)
extends_documentation_fragment: [rackrail.vllm.attributes.read_only, rackrail.vllm.internal]
options:
  role:
    description: The role.
    type: str
    required: true
    choices: [amdgpu, rocm, doca, nvidia, nic_firmware, tuning, docker, reboot]
  settings:
    description: Values that take the place of C(rackrail_) settings, named without the prefix. A null one does not.
    type: dict
  containers:
    description: Whether the node will run engines in containers.
    type: bool
    default: true
  earlier_in:
    description: For V(reboot), the variables in which the other roles have registered this module's result.
    type: str
    default: "{role}_work"
  flashed:
    description: Set by the module's action plugin, to have the NICs' flash read too.
    type: bool
    default: false
"""

EXAMPLES = "# fmt: text (for an example, see roles/amdgpu/tasks/main.yml)"

from ..module_utils.base.changes import Params, Result, run_module
from ..module_utils.service.upgrade_mark import owes_a_reboot
from ..module_utils.software.host_state import read_host_state


def read(params: Params, __: object) -> Result:
    return {"state": read_host_state(flashed=params["flashed"]), "owes_a_reboot": owes_a_reboot()}


def main() -> None:
    roles = ["amdgpu", "rocm", "doca", "nvidia", "nic_firmware", "tuning", "docker", "reboot"]
    options = {
        "role": {"type": "str", "required": True, "choices": roles},
        "settings": {"type": "dict"},
        "containers": {"type": "bool", "default": True},
        "earlier_in": {"type": "str", "default": "{role}_work"},
        "flashed": {"type": "bool", "default": False},
    }
    run_module(options, read)


if __name__ == "__main__":
    main()
