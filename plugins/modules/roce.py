#!/usr/bin/python
# Copyright: Rackrail contributors
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: roce
short_description: Keep ARP on its rail, and give RoCE a lossless class
version_added: 0.1.0
description:
  - Sets C(arp_ignore), C(arp_announce) and C(rp_filter) for the rails alone, now and at boot.
  - With O(qos), a unit maps DSCP to priorities, turns PFC on and sets the ToS of RDMA-CM, now and at each boot.
author: Rackrail contributors (!UNKNOWN)
extends_documentation_fragment: rackrail.vllm.attributes
options:
  interfaces:
    description: The NICs that get the sysctls. One that is no longer listed gets the defaults back.
    type: list
    elements: str
    required: true
  qos:
    description: It must match the switches. Without it the unit goes, and the NICs keep their class until they reboot.
    type: dict
    suboptions:
      devices:
        description: The RDMA device of each NIC.
        type: dict
        required: true
      dscp:
        description: The mark of RDMA's data.
        type: int
        default: 26
      priority:
        description: The one priority that has PFC.
        type: int
        default: 3
      cnp_dscp:
        description: The mark of congestion notices.
        type: int
        default: 48
      cnp_priority:
        description: Their priority.
        type: int
        default: 7
"""

EXAMPLES = r"""
- name: Prepare two rails for RoCE
  rackrail.vllm.roce:
    interfaces: [eth2, eth3]
    qos:
      devices: {eth2: mlx5_0, eth3: mlx5_1}
"""


from ..module_utils.base.changes import Changes, Params, run_module
from ..module_utils.network import roce


def configure(params: Params, changes: Changes) -> None:
    roce.configure(changes, params["interfaces"], params["qos"])


def main() -> None:
    numbers = {"dscp": 26, "priority": 3, "cnp_dscp": 48, "cnp_priority": 7}
    qos = {
        "devices": {"type": "dict", "required": True},
        **{name: {"type": "int", "default": default} for name, default in numbers.items()},
    }
    options = {
        "interfaces": {"type": "list", "elements": "str", "required": True},
        "qos": {"type": "dict", "options": qos},
    }
    run_module(options, configure)


if __name__ == "__main__":
    main()
