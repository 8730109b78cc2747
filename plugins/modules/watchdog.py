#!/usr/bin/python
# Copyright: Rackrail contributors
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: watchdog
short_description: "Internal: Run a host's watchdog, and keep its roster"
description:
  - The roster has the host's peers, and what each host that is away must have before it serves again.
author: Rackrail contributors (!UNKNOWN)
extends_documentation_fragment: [rackrail.vllm.attributes, rackrail.vllm.internal]
options:
  state:
    description: The step to take.
    type: str
    required: true
    choices:
      present: Store O(planned) and run the watchdog.
      asked: Return as C(answering) those of O(hosts) whose own watchdog answers this one.
      drained: Note that O(hosts) are out of service.
      resumed: Note that they are in service.
      missed: Note that they have missed a change to the replicas of O(services).
      withdrawn: Note that they are not to serve O(services) at all.
  planned:
    description: The C(roster), this host's name as C(node), and its C(watch) and C(lag).
    type: dict
  token:
    description: For V(present), the secret with which the cluster's hosts sign their news.
    type: str
  hosts:
    description: Names in the inventory.
    type: list
    elements: str
    default: []
  services:
    description: Their names.
    type: list
    elements: str
    default: []
  since:
    description: The controller's time, in seconds since 1970.
    type: int
    default: 0
"""

EXAMPLES = "# fmt: text (for an example, see roles/watchdog/tasks/main.yml)"

from ..module_utils.base.changes import Changes, Params, Result, run_module
from ..module_utils.contracts.roster import Roster, StoredRoster
from ..module_utils.roster import notes, standing
from ..module_utils.watchdog import unit


def act(params: Params, changes: Changes) -> Result | None:
    state, planned, hosts = params["state"], params["planned"], params["hosts"]
    if state == "present":
        roster: Roster = planned["roster"]
        stored: StoredRoster = {"node": planned["node"], "watch": planned["watch"], **roster}
        changes.make_folder(standing.TOKEN.parent, 0o700)
        changes.write(standing.TOKEN, f"{params['token']}\n", 0o600, secret=True)
        standing.store(changes, stored, planned["lag"])
        unit.install(changes)
    elif state == "asked":
        return {"answering": notes.answering(hosts)}
    elif state in ("drained", "resumed"):
        notes.of_maintenance(changes, hosts, params["since"], is_drained=state == "drained")
    else:
        notes.of_services(changes, hosts, params["since"], params["services"], with_doors=state == "withdrawn")
    return None


def main() -> None:
    names = {"type": "list", "elements": "str", "default": []}
    states = ["present", "asked", "drained", "resumed", "missed", "withdrawn"]
    options = {"state": {"type": "str", "required": True, "choices": states}, "planned": {"type": "dict"}}
    options |= {"token": {"type": "str", "no_log": True}}
    options |= {"hosts": names, "services": names, "since": {"type": "int", "default": 0}}
    run_module(options, act, required_if=[("state", "present", ["planned", "token"])])


if __name__ == "__main__":
    main()
