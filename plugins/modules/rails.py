#!/usr/bin/python
# Copyright: Rackrail contributors
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: rails
short_description: Configure backend NICs through netplan or NetworkManager, safely
version_added: 0.1.0
description:
  - Applies the rails, reads their addresses and MTU back, reconnects, and only then writes the files in C(/etc).
  - If the controller cannot reconnect, the node undoes the change by itself.
  - Wins over cloud-init's definition of the same NICs, and reconfigures no other link.
author: Rackrail contributors (!UNKNOWN)
extends_documentation_fragment: rackrail.vllm.attributes
options:
  rails:
    description: All of the node's rails. One that is no longer listed is released.
    type: list
    elements: dict
    required: true
    suboptions:
      interface:
        description: The NIC's name.
        type: str
        required: true
      address:
        description: An IPv4 address with its prefix length.
        type: str
        required: true
      mtu:
        description: 4200 leaves room for RoCE's headers around 4096 bytes.
        type: int
        default: 4200
      gateway:
        description: For a routed rail. What is sent from its address goes by a table of its own, 101 for the first.
        type: str
  revert_after:
    description: Seconds that the node waits for the controller.
    type: int
    default: 120
  spare_addresses:
    description: By NIC, addresses that it keeps beside its own until the cluster's other nodes have changed too.
    type: dict
    default: {}
  hold:
    description: Do not keep the change yet. The node undoes it unless a second call, with O(keep), comes in time.
    type: bool
    default: false
  keep:
    description: Set by the module's action plugin, once it has reconnected.
    type: bool
    default: false
"""

EXAMPLES = r"""
- name: Configure the backend NICs
  rackrail.vllm.rails:
    rails:
      - {interface: eth2, address: 192.168.50.2/24}
      - {interface: eth3, address: 192.168.51.2/24}
"""


from ..module_utils.base.changes import Changes, Params, Result, run_module
from ..module_utils.network import rails


def configure(params: Params, changes: Changes) -> Result:
    if params["keep"]:
        rails.keep(changes, params["rails"])
        return {}
    return {"is_pending": rails.try_out(changes, params["rails"], params["revert_after"], params["spare_addresses"])}


def main() -> None:
    rail = {
        "interface": {"type": "str", "required": True},
        "address": {"type": "str", "required": True},
        "mtu": {"type": "int", "default": 4200},
        "gateway": {"type": "str"},
    }
    options = {
        "rails": {"type": "list", "elements": "dict", "required": True, "options": rail},
        "revert_after": {"type": "int", "default": 120},
        "spare_addresses": {"type": "dict", "default": {}},
        "hold": {"type": "bool", "default": False},
        "keep": {"type": "bool", "default": False},
    }
    run_module(options, configure)


if __name__ == "__main__":
    main()
