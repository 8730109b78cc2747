#!/usr/bin/python
# Copyright: Rackrail contributors
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: maintenance
short_description: Take a node out of service, or put it back
version_added: 0.1.0
description:
  - The node's replicas finish their requests and stop on all of their nodes. A reboot does not start them.
  - Waits until they have stopped, or until they serve again.
author: Rackrail contributors (!UNKNOWN)
extends_documentation_fragment: [rackrail.vllm.attributes, rackrail.vllm.polled]
options:
  state:
    description: What should be true of the node.
    type: str
    required: true
    choices:
      drained: It is out of service.
      resumed: It is in service, and its replicas answer.
      retried: The replicas that it heads, that have one of O(hosts) and that were given up, have been started again.
  hosts:
    description: For V(retried), the nodes that are about to be resumed.
    type: list
    elements: str
    default: []
"""

EXAMPLES = r"""
- name: Take the node out of service
  rackrail.vllm.maintenance:
    state: drained
"""

import time

from ..module_utils.base.changes import Changes, Params, Result, run_module
from ..module_utils.service import maintenance


def change(params: Params, changes: Changes) -> Result:
    if params["state"] == "retried":
        maintenance.retry(changes, params["hosts"])
        return {}
    if params["elapsed"]:
        time.sleep(2)
    is_out = params["state"] == "drained"
    awaited = maintenance.take_out(changes) if is_out else maintenance.put_back(changes, params["elapsed"])
    return {"progress": awaited} if awaited and not changes.check_mode else {}


def main() -> None:
    state = {"type": "str", "required": True, "choices": ["drained", "resumed", "retried"]}
    hosts = {"type": "list", "elements": "str", "default": []}
    run_module({"state": state, "hosts": hosts, "elapsed": {"type": "int", "default": 0}}, change)


if __name__ == "__main__":
    main()
