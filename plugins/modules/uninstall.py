#!/usr/bin/python
# Copyright: Rackrail contributors
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: uninstall
short_description: "Internal: Take one stage of Rackrail's removal from a node"
description:
  - A stage returns as C(left) what it leaves that the operator may not expect.
author: Rackrail contributors (!UNKNOWN)
extends_documentation_fragment: [rackrail.vllm.attributes, rackrail.vllm.internal]
options:
  stage:
    description: The stage.
    type: str
    required: true
    choices:
      services: Remove the replicas, doors, gateway, chat UI, monitoring and watchdog.
      storage: Remove the images, and unmount the share.
      host: Remove the export, rules, names, rails, holds, tuning and state. Return the drivers' C(packages).
      drivers: Remove the drivers' repositories and boot files.
  folders:
    description: Those that the inventory has for the node, beginning with the one that has its C(models).
    type: list
    elements: str
    default: []
  is_whole:
    description: Whether every node of the cluster takes part.
    type: bool
    default: false
  models:
    description: For V(storage), also delete the models that Rackrail has fetched.
    type: bool
    default: false
"""

EXAMPLES = "# fmt: text (for an example, see playbooks/uninstall.yml)"

from ..module_utils.base.changes import Changes, Params, Result, run_module
from ..module_utils.hardware.machine import read_system
from ..module_utils.upkeep import driver_removal, removal


def act(params: Params, changes: Changes) -> Result | None:
    if params["stage"] == "services":
        removal.end_services(changes)
    elif params["stage"] == "storage":
        with_models, is_whole = params["models"], params["is_whole"]
        return {
            "left": removal.release_storage(changes, params["folders"][0], with_models=with_models, is_whole=is_whole)
        }
    elif params["stage"] == "host":
        left, manager = removal.restore_host(changes, params["folders"]), read_system()["manager"]
        return {"left": left, "manager": manager, "packages": driver_removal.read_driver_packages(manager)}
    else:
        driver_removal.forget_drivers(changes)
    return None


def main() -> None:
    stage = {"type": "str", "required": True, "choices": ["services", "storage", "host", "drivers"]}
    flag, folders = {"type": "bool", "default": False}, {"type": "list", "elements": "str", "default": []}
    run_module({"stage": stage, "folders": folders, "models": flag, "is_whole": flag}, act)


if __name__ == "__main__":
    main()
