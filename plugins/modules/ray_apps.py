#!/usr/bin/python
# Copyright: Rackrail contributors
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: ray_apps
short_description: "Internal: Have exactly these Serve applications on a Ray cluster"
description:
  - Runs on the head of a cluster that Rackrail has started, and waits until the applications run and answer.
  - If one fails, those that ran before are put back. The supervisor starts them again after a restart of the cluster.
author: Rackrail contributors (!UNKNOWN)
extends_documentation_fragment: [rackrail.vllm.attributes, rackrail.vllm.internal, rackrail.vllm.polled]
options:
  cluster:
    description: The cluster's name.
    type: str
    required: true
  applications:
    description: As in the config of Ray Serve. Each needs a C(name) and a C(route_prefix).
    type: list
    elements: dict
    default: []
  archives:
    description: By application, the path of a zip file with its code, which every node must have.
    type: dict
    default: {}
  health:
    description: By application, the C(path) below its route, the JSON C(body) or null, and the texts to C(expect).
    type: dict
    default: {}
  secrets:
    description:
      - O(applications) and O(health) again, as one JSON mapping, with the values that those hide.
      - These are then applied, and O(applications) is only shown.
    type: json
"""

EXAMPLES = "# fmt: text (for an example, see roles/ray_apps/tasks/main.yml)"

import json

from ..module_utils.base.changes import Changes, Params, Result, run_module
from ..module_utils.base.names import checked_name
from ..module_utils.engine.client import Unproven
from ..module_utils.service.ray_apps import AppsUpdate


def apply(params: Params, changes: Changes) -> Result:
    cluster = checked_name(params["cluster"])
    real = json.loads(params["secrets"]) if params["secrets"] else params
    update = AppsUpdate(cluster, real["applications"], params["archives"])
    if update.is_idle:
        return {}
    try:
        if not params["elapsed"]:
            update.begin(changes, params["applications"])
        waiting = None if changes.check_mode else update.go_on(changes, real["health"], params["elapsed"])
    except Unproven as failure:
        undone = "" if changes.check_mode else update.undo()
        fix = f"Fix that, and run again.{undone}"
        return {"failed": True, "bad_input": False, "msg": f"ray_clusters.{cluster}: {failure}\n  {fix}"}
    return {"progress": waiting} if waiting else {}


def main() -> None:
    options = {
        "cluster": {"type": "str", "required": True},
        "applications": {"type": "list", "elements": "dict", "default": []},
        "archives": {"type": "dict", "default": {}},
        "health": {"type": "dict", "default": {}},
        "secrets": {"type": "json", "no_log": True},
        "elapsed": {"type": "int", "default": 0},
    }
    run_module(options, apply)


if __name__ == "__main__":
    main()
