#!/usr/bin/python
# Copyright: Rackrail contributors
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: way_back
short_description: "Internal: Look for the model, engine and mounts of a service's previous release"
description:
  - M(rackrail.vllm.rollback) judges the result, before anything is stopped.
  - A file that has been written to since it was hashed is read again, except in check mode.
  - It returns C(artifacts), for each replica that has a previous release on this node.
author: Rackrail contributors (!UNKNOWN)
extends_documentation_fragment: [rackrail.vllm.attributes, rackrail.vllm.internal, rackrail.vllm.polled]
options:
  service:
    description: The service's name.
    type: str
    required: true
  current:
    description: Look at the release that it has now, for a restart.
    type: bool
    default: false
"""

EXAMPLES = "# fmt: text (for an example, see roles/service/tasks/previous.yml)"

from pathlib import Path

from ..module_utils.base import paths
from ..module_utils.base.changes import Changes, Params, Result, run_module
from ..module_utils.base.names import service_of
from ..module_utils.models.download_unit import Hashing
from ..module_utils.service import releases
from ..module_utils.service.release_artifacts import read_artifacts, roots_in_doubt


def look(params: Params, changes: Changes) -> Result:
    artifacts = {}
    for replica in (name for name in releases.replica_names() if service_of(name) == params["service"]):
        state = releases.read_service(replica)
        target, spec = releases.way_back(state["proven"], state["release"]), state["previous_spec"]
        if params["current"]:
            target, spec = state["proven"], state["spec"]
        if not (target and spec):
            continue
        folder = paths.release_folder(replica, target["release"])
        unread = [] if changes.check_mode else roots_in_doubt(folder)
        for root in unread:
            hashing = Hashing(Path(root))
            # There may be several roots, so a later call can have one to begin. One that has failed is not begun again.
            if progress := hashing.advance(changes, may_start=not (params["elapsed"] and hashing.error())):
                return {"progress": progress}
        artifacts[replica] = read_artifacts(spec, folder)
    return {"artifacts": artifacts}


def main() -> None:
    options = {"service": {"type": "str", "required": True}, "current": {"type": "bool", "default": False}}
    run_module({**options, "elapsed": {"type": "int", "default": 0}}, look)


if __name__ == "__main__":
    main()
