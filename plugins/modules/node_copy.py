#!/usr/bin/python
# Copyright: Rackrail contributors
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: node_copy
short_description: "Internal: Copy a model or an image from one node to another"
description:
  - One node offers it on a port of its own choice, another takes it, and the first withdraws the offer.
  - A model's copy goes on from the byte at which it stopped, and each file's hash is checked. Nothing is encrypted.
  - In check mode it does nothing.
  - An offer returns its C(port).
author: Rackrail contributors (!UNKNOWN)
extends_documentation_fragment: [rackrail.vllm.attributes, rackrail.vllm.internal, rackrail.vllm.polled]
options:
  step:
    description: What this node does.
    type: str
    choices: [offer, take, withdraw]
    required: true
  path:
    description: The folder of a model that Rackrail has downloaded. It is the same on both nodes.
    type: str
  image:
    description: An image's name, in place of O(path).
    type: str
  address:
    description: The offering node's address.
    type: str
  port:
    description: What the offer returned.
    type: int
  token:
    description: A secret that both nodes are given.
    type: str
"""

EXAMPLES = "# fmt: text (for an example, see playbooks/tasks/copy_round.yml)"

from pathlib import Path

from ..module_utils.base.changes import Changes, Params, Result, run_module
from ..module_utils.base.system import NodeError
from ..module_utils.copies import offers, taking
from ..module_utils.software import fetched

POLL_SECONDS = 30


def copy(params: Params, changes: Changes) -> Result:
    step, path, image = params["step"], params["path"], params["image"]
    if step != "withdraw" and not (params["address"] and params["token"] and bool(path) != bool(image)):
        raise NodeError("Give an address, a token, and either a path or an image.")
    if changes.check_mode:
        return {}
    if step == "withdraw":
        offers.withdraw()
        return {}
    if step == "offer":
        return {"port": offers.offer(changes, params["address"], params["token"], path, image)}
    sender, changes.changed = taking.Sender(params["address"], params["port"], params["token"]), True
    if image:
        taking.take_image(sender)
        fetched.note(image)
    elif progress := taking.take_model(sender, Path(path), POLL_SECONDS):
        return {"progress": progress}
    return {}


def main() -> None:
    options = {
        "step": {"type": "str", "choices": ["offer", "take", "withdraw"], "required": True},
        "path": {"type": "str"},
        "image": {"type": "str"},
        "address": {"type": "str"},
        "port": {"type": "int"},
        "token": {"type": "str", "no_log": True},
        "elapsed": {"type": "int", "default": 0},
    }
    run_module(options, copy)


if __name__ == "__main__":
    main()
