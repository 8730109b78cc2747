#!/usr/bin/python
# Copyright: Rackrail contributors
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: stock
short_description: "Internal: List what Rackrail has fetched to a node, or delete some of it"
description:
  - Without O(remove), it returns the C(stock).
author: Rackrail contributors (!UNKNOWN)
extends_documentation_fragment: [rackrail.vllm.attributes, rackrail.vllm.internal]
options:
  storage_path:
    description: The folder that has the node's C(models).
    type: str
  named:
    description: The paths that the inventory has for the node.
    type: list
    elements: str
    default: []
  remove:
    description: The items to delete, each with its C(kind), C(name) and C(id).
    type: list
    elements: dict
"""

EXAMPLES = "# fmt: text (for an example, see playbooks/prune.yml)"

from pathlib import Path

from ..module_utils.base import history
from ..module_utils.base.changes import Changes, Options, Params, Result, run_module
from ..module_utils.software import fetched
from ..module_utils.upkeep import stock


def act(params: Params, changes: Changes) -> Result | None:
    if params["remove"] is None:
        return {"stock": stock.read_stock(params["storage_path"], params["named"])}
    for item in params["remove"]:
        if item["kind"] == "image":
            fetched.remove_image(changes, item["id"])
        elif item["kind"] == "model":
            stock.remove_model(changes, Path(item["id"]))
        else:
            changes.remove(Path(item["id"]))
        history.note(changes, "prune", "", f"pruned the {item['kind']} {item['name']}")
    return None


def main() -> None:
    options: Options = {"storage_path": {"type": "str"}, "remove": {"type": "list", "elements": "dict"}}
    options["named"] = {"type": "list", "elements": "str", "default": []}
    run_module(options, act, required_one_of=[("storage_path", "remove")])


if __name__ == "__main__":
    main()
