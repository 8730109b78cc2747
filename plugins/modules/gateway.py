#!/usr/bin/python
# Copyright: Rackrail contributors
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: gateway
short_description: "Internal: Put one port, with named keys, in front of all services"
description:
  - HAProxy ends TLS and chooses a service's door. A relay checks keys and limits, reads the model, and keeps the usage.
  - A change drops no stream, and holds by the time that this returns.
  - The usage is in C(/var/lib/rackrail-gateway), which this module never removes.
author: Rackrail contributors (!UNKNOWN)
extends_documentation_fragment: [rackrail.vllm.attributes, rackrail.vllm.internal]
options:
  state:
    description: What should be true on this host.
    type: str
    required: true
    choices:
      open: The gateway runs here.
      known: It runs elsewhere or nowhere, and this host has its record and its clients' keys.
      absent: Only its usage and its access log are left.
      verified: Each of O(questions) gets its known answer through it.
      read: Nothing changes. The keys that this host has are returned, so the task needs C(no_log).
  planned:
    description: The gateway, from M(rackrail.vllm.plan).
    type: dict
  secrets:
    description: JSON with its keys and its certificate, from M(rackrail.vllm.gateway_secrets).
    type: json
  questions:
    description: A known answer of each service.
    type: list
    elements: dict
    default: []
  site_ports:
    description: On a host that is no node, the ports to open in ufw or firewalld.
    type: list
    elements: int
  pip_index:
    description: The index from which to install aiohttp.
    type: str
"""

EXAMPLES = "# fmt: text (for an example, see roles/gateway/tasks/main.yml)"

import json

from ..module_utils.base import paths
from ..module_utils.base.changes import Changes, Params, Result, run_module
from ..module_utils.door import front_door
from ..module_utils.firewall import site_firewalls
from ..module_utils.gateway import files, installation, verification
from ..module_utils.watchdog import unit as watchdog

_ANSWER_SECONDS = 300


def act(params: Params, changes: Changes) -> Result | None:
    if params["state"] == "read":
        stored = files.read_secrets()
        of_doors = [[front_door.read_key(name)] for name in front_door.door_names()]
        return {
            "held": [
                key for keys in (*stored["keys"].values(), *stored["door_keys"].values(), *of_doors) for key in keys
            ]
        }
    if params["state"] == "verified":
        verification.verify(params["questions"], _ANSWER_SECONDS)
        return None
    if params["site_ports"] is not None:
        site_firewalls.apply(changes, [], params["site_ports"])
    if params["state"] == "absent":
        installation.forget(changes)
        # A node of some cluster keeps its own.
        if not paths.MEMBERSHIP.exists():
            watchdog.remove(changes)
        return None
    secrets, runs_here = json.loads(params["secrets"]), params["state"] == "open"
    installation.configure(changes, params["planned"], secrets, params["pip_index"], runs_here=runs_here)
    return None


def main() -> None:
    options = {
        "state": {"type": "str", "required": True, "choices": ["open", "known", "absent", "verified", "read"]},
        "planned": {"type": "dict"},
        "secrets": {"type": "json", "no_log": True},
        "questions": {"type": "list", "elements": "dict", "default": []},
        "site_ports": {"type": "list", "elements": "int"},
        "pip_index": {"type": "str", "no_log": True},
    }
    run_module(options, act, required_if=[("state", state, ["planned", "secrets"]) for state in ("open", "known")])


if __name__ == "__main__":
    main()
