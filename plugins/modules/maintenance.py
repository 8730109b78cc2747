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
      closed: Its doors and its gateway have finished their requests, and take no more until it is rebooted.
      retried: The replicas that it heads, that have one of O(hosts) and that were given up, have been started again.
  hosts:
    description: For V(retried), the nodes that are about to be resumed.
    type: list
    elements: str
    default: []
  cause:
    description: "Internal: Who wants it."
    type: str
    choices: [operator, upgrade]
    default: operator
"""

EXAMPLES = r"""
- name: Take the node out of service
  rackrail.vllm.maintenance:
    state: drained
"""

import time

from ..module_utils.base import fence
from ..module_utils.base.changes import Changes, Params, Result, run_module
from ..module_utils.door import closing
from ..module_utils.service import maintenance


def change(params: Params, changes: Changes) -> Result:
    if params["state"] == "retried":
        maintenance.retry(changes, params["hosts"])
        return {}
    if params["elapsed"]:
        time.sleep(2)
    if params["state"] == "closed":
        return _closed(params["elapsed"], changes)
    if params["state"] == "drained":
        awaited = maintenance.take_out(changes, params["cause"])
    else:
        if not (params["elapsed"] or changes.check_mode):
            closing.reopen()
        awaited = maintenance.put_back(changes, params["elapsed"], params["cause"])
    return {"progress": awaited} if awaited and not changes.check_mode else {"behind": fence.read()[1]}


def _closed(elapsed: int, changes: Changes) -> Result:
    if changes.check_mode or not (requests := closing.close(elapsed)):
        return {}
    if elapsed < closing.LONGEST_STREAM_SECONDS:
        return {"progress": "closing the doors"}
    changes.warn(f"{requests} requests were still open after {elapsed} s. They are cut off.")
    return {}


def main() -> None:
    state = {"type": "str", "required": True, "choices": ["drained", "resumed", "closed", "retried"]}
    hosts = {"type": "list", "elements": "str", "default": []}
    cause = {"type": "str", "choices": ["operator", "upgrade"], "default": "operator"}
    run_module({"state": state, "hosts": hosts, "cause": cause, "elapsed": {"type": "int", "default": 0}}, change)


if __name__ == "__main__":
    main()
