#!/usr/bin/python
# Copyright: Rackrail contributors
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: membership
short_description: "Internal: Store the cluster's membership map on a node"
description:
  - Every node keeps the cluster's id, every host's index and every service's head, so that any controller
    finds the same ones.
author: Rackrail contributors (!UNKNOWN)
extends_documentation_fragment: [rackrail.vllm.attributes, rackrail.vllm.internal]
options:
  map:
    description: The map, as M(rackrail.vllm.plan) gives it.
    type: dict
    required: true
  node:
    description: This node's name in the map.
    type: str
    required: true
  adopt:
    description: First take off the node all services, keys and tokens, unless it is in the map's cluster already.
    type: bool
    default: false
"""

EXAMPLES = "# fmt: text (for an example, see roles/membership/tasks/main.yml)"


from ..module_utils import adoption
from ..module_utils.base import paths
from ..module_utils.base.changes import Changes, Params, run_module
from ..module_utils.base.system import read_record, record_text


def store(params: Params, changes: Changes) -> None:
    stored = read_record(paths.MEMBERSHIP) if params["adopt"] else None
    if stored and stored.get("cluster") != params["map"]["cluster"]:
        adoption.leave_cluster(changes)
    changes.write(paths.MEMBERSHIP, record_text({**params["map"], "node": params["node"]}), 0o644)


def main() -> None:
    options = {"map": {"type": "dict", "required": True}, "node": {"type": "str", "required": True}}
    run_module({**options, "adopt": {"type": "bool", "default": False}}, store)


if __name__ == "__main__":
    main()
