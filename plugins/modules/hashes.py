#!/usr/bin/python
# Copyright: Rackrail contributors
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: hashes
short_description: "Internal: Hash those of a model's files that have not been read yet"
description:
  - Each hash is remembered on the node for as long as the file keeps its size, times and inode.
  - The reading goes on if the connection is lost, and the next run picks it up. In check mode nothing is read.
  - It returns C(hashes), the SHA-256 and the stat signature of each file that an engine reads.
author: Rackrail contributors (!UNKNOWN)
extends_documentation_fragment: [rackrail.vllm.attributes, rackrail.vllm.internal, rackrail.vllm.polled]
options:
  path:
    description: The model's folder, or one file.
    type: str
    required: true
  known:
    description: The C(hashes) of a node that shares the folder. This node then reads only the files that differ.
    type: dict
    default: {}
  from_depot:
    description: Read only the files that have come from a depot, and put in place those that have the hub's hashes.
    type: bool
    default: false
"""

EXAMPLES = "# fmt: text (for an example, see roles/model/tasks/main.yml)"

from pathlib import Path

from ..module_utils.base.changes import Changes, Params, Result, run_module
from ..module_utils.models.download_unit import Hashing
from ..module_utils.models.hashes import Hashes
from ..module_utils.storage.mounts import while_answering


def read(params: Params, changes: Changes) -> Result:
    path, hashes = params["path"], Hashes(Path(params["path"]))
    if not changes.check_mode:
        if params["known"]:
            while_answering(path, lambda: hashes.learn(params["known"]))
        hashing = Hashing(hashes.root)
        if progress := hashing.advance(changes, may_start=not params["elapsed"], from_depot=params["from_depot"]):
            return {"progress": progress}
    entries = while_answering(path, hashes.look)
    if changes.check_mode and (unread := [name for name, entry in entries.items() if not entry]):
        changes.note(path, "", "".join(f"the hash of {hashes.root / name}\n" for name in unread))
    return {"hashes": {name: entry for name, entry in entries.items() if entry}}


def main() -> None:
    options = {
        "path": {"type": "str", "required": True},
        "known": {"type": "dict", "default": {}},
        "from_depot": {"type": "bool", "default": False},
        "elapsed": {"type": "int", "default": 0},
    }
    run_module(options, read)


if __name__ == "__main__":
    main()
