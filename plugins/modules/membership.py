#!/usr/bin/python
# Copyright: Rackrail contributors
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: membership
short_description: Store the cluster's membership map on a node
description:
  - Every node keeps every host's index and every service's head, so that any controller finds the same ones.
author: Rackrail contributors (!UNKNOWN)
extends_documentation_fragment: rackrail.vllm.attributes
options:
  map:
    description: The map, as M(rackrail.vllm.plan) gives it.
    type: dict
    required: true
  node:
    description: This node's name in the map.
    type: str
    required: true
"""

EXAMPLES = r"""
- name: Store the membership map
  rackrail.vllm.membership:
    map: "{{ rackrail_plan.work.membership }}"
    node: "{{ inventory_hostname }}"
"""

from typing import Any

from ..module_utils import paths
from ..module_utils.changes import Changes, run_module
from ..module_utils.system import record_text


def store(params: dict[str, Any], changes: Changes) -> None:
    changes.write(paths.MEMBERSHIP, record_text({**params["map"], "node": params["node"]}), 0o644)


def main() -> None:
    run_module({"map": {"type": "dict", "required": True}, "node": {"type": "str", "required": True}}, store)


if __name__ == "__main__":
    main()
