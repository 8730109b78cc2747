#!/usr/bin/python
# Copyright: Rackrail contributors
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: compile_cache
short_description: "Internal: Seed a replica's compile caches from another replica"
description:
  - One node offers them, another takes them, and the first withdraws the offer. No file is replaced.
  - The C(offer) that is returned has a token, and is null if there is nothing to take.
  - A copy that fails is only a warning, since the engine can compile what it lacks.
  - In check mode it does nothing.
author: Rackrail contributors (!UNKNOWN)
extends_documentation_fragment: [rackrail.vllm.attributes, rackrail.vllm.internal]
options:
  step:
    description: What this node does.
    type: str
    choices: [offer, take, withdraw]
    required: true
  replica:
    description: The replica on this node.
    type: str
    required: true
  fingerprint:
    description: The engine's fingerprint.
    type: str
  address:
    description: The offering node's address.
    type: str
  offer:
    description: What the other node has returned.
    type: json
"""

EXAMPLES = "# fmt: text (for an example, see roles/service/tasks/steps/seed_caches.yml)"

import json
import secrets
import shutil
from typing import TypedDict

from ..module_utils.base import paths
from ..module_utils.base.changes import Changes, Params, Result, run_module
from ..module_utils.base.names import checked_name
from ..module_utils.base.system import NodeError
from ..module_utils.copies import compile_caches, offers
from ..module_utils.copies.taking import Sender

_ARCHIVE = paths.CACHES / ".seed/caches.tar"


class Offer(TypedDict):
    address: str
    port: int
    token: str
    size: int
    sha256: str
    home: str
    processor: str


def offer(changes: Changes, replica: str, fingerprint: str, address: str) -> Offer | None:
    home, token = paths.CACHES / replica, secrets.token_hex()
    changes.make_folder(_ARCHIVE.parent, 0o700)
    if not (sha256 := compile_caches.pack(home, fingerprint, _ARCHIVE)):
        return None
    size, folder = _ARCHIVE.stat().st_size, str(_ARCHIVE.parent)
    port = offers.serve(
        changes,
        {"address": address, "token": token, "path": folder, "files": {_ARCHIVE.name: {"size": size}}, "image": None},
    )
    processor = compile_caches.processor()
    return Offer(address=address, port=port, token=token, size=size, sha256=sha256, home=str(home), processor=processor)


def take(changes: Changes, replica: str, offered: Offer) -> None:
    if offered["processor"] == compile_caches.processor():
        with Sender(offered["address"], offered["port"], offered["token"], fix="").get(_ARCHIVE.name) as reply:
            compile_caches.unpack(reply, offered["size"], offered["sha256"], offered["home"], paths.CACHES / replica)
        changes.changed = True


def seed(params: Params, changes: Changes) -> Result:
    step, replica, offered = params["step"], checked_name(params["replica"]), None
    if changes.check_mode:
        return {"offer": None}
    try:
        if step == "offer":
            offered = offer(changes, replica, params["fingerprint"], params["address"])
        elif step == "take":
            take(changes, replica, json.loads(params["offer"]))
        else:
            offers.withdraw()
    except (NodeError, OSError) as error:
        changes.warn(f"The compile caches of {replica} were not copied, so a start may take longer: {error}")
    if step != "take" and not offered:
        shutil.rmtree(_ARCHIVE.parent, ignore_errors=True)
    return {"offer": offered}


def main() -> None:
    options = {
        "step": {"type": "str", "choices": ["offer", "take", "withdraw"], "required": True},
        "replica": {"type": "str", "required": True},
        "fingerprint": {"type": "str"},
        "address": {"type": "str"},
        "offer": {"type": "json", "no_log": True},
    }
    run_module(options, seed, required_if=[("step", "offer", ["fingerprint", "address"]), ("step", "take", ["offer"])])


if __name__ == "__main__":
    main()
