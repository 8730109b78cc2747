#!/usr/bin/python
# Copyright: Rackrail contributors
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: depot
short_description: "Internal: Unpack a depot's software on a node"
description:
  - It takes the depot's C(software.tar) from C(/var/cache/rackrail-depot.tar), and deletes that copy.
  - From then on Rackrail takes packages, wheels and perftest from it alone. The settings of apt and pip stay.
  - It returns the C(sha256) of the software that the node had before, or none.
author: Rackrail contributors (!UNKNOWN)
extends_documentation_fragment: [rackrail.vllm.attributes, rackrail.vllm.internal]
options:
  sha256:
    description: The archive's, from the depot's index. Without it, the software is removed.
    type: str
"""

EXAMPLES = "# fmt: text (for an example, see roles/depot/tasks/main.yml)"


from ..module_utils.base.changes import Changes, Params, Result, run_module
from ..module_utils.software import depot_cache


def provide(params: Params, changes: Changes) -> Result:
    before = depot_cache.read_sha256()
    if params["sha256"]:
        depot_cache.unpack(changes, params["sha256"])
    else:
        changes.remove(depot_cache.FOLDER)
    changes.remove(depot_cache.ARCHIVE)
    return {"sha256": before}


def main() -> None:
    run_module({"sha256": {"type": "str"}}, provide)


if __name__ == "__main__":
    main()
