#!/usr/bin/python
# Copyright: Rackrail contributors
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: lock
short_description: "Internal: Keep other runs off a node until this one ends"
description:
  - Fails if another run has the node. One process on the controller renews the lock on all nodes, and lets go when the
    playbook ends, however it ends. The lock outlasts a reboot of the node.
  - If the controller is lost, the lock lapses within a minute.
author: Rackrail contributors (!UNKNOWN)
extends_documentation_fragment: [rackrail.vllm.attributes.read_only, rackrail.vllm.internal]
options:
  run:
    description: Set by the module's action plugin.
    type: dict
  ended:
    description: Set by the module's action plugin.
    type: list
    elements: str
    default: []
"""

EXAMPLES = "# fmt: text (for an example, see roles/plan/tasks/take.yml)"


from ..module_utils.base import run_lock
from ..module_utils.base.changes import Params, Result, run_module


def lock(params: Params, __: object) -> Result:
    holder = run_lock.take(**params)
    if not holder:
        run_lock.keep(params["run"])
    return {"holder": holder}


def main() -> None:
    run_module({"run": {"type": "dict"}, "ended": {"type": "list", "elements": "str", "default": []}}, lock)


if __name__ == "__main__":
    main()
