#!/usr/bin/python
# Copyright: Rackrail contributors
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: release
short_description: Move a replica through its life on one node
description:
  - A release is a numbered folder that holds one node's argv, environment, engine and model.
author: Rackrail contributors (!UNKNOWN)
extends_documentation_fragment: rackrail.vllm.attributes
options:
  service:
    description: The replica's name, which for a service's first is the service's.
    type: str
    required: true
  state:
    description: The step to take.
    type: str
    required: true
    choices:
      staged: Write release O(number) from O(spec), beside the one that runs.
      covered: Require, of each service in O(cover), a replica that takes requests.
      pending: Leave O(update) for the node's watchdog, in case the run ends halfway. With none, take that back.
      drained: On its head, send it no more requests, wait up to O(timeout) for those under way, and halt.
      emptied: The same for all of a service's replicas at once, each within its own C(drain_timeout).
      halted: Stop the engine and its supervisor, for a restart.
      started: Make release O(number) the current one, and start it.
      accepted: Record that release O(number) has passed O(probe). It then gets requests, and starts at boot.
      stopped: Close the service's front door, and halt its replicas on this node until the next deployment.
      left: Remove the replica from this node. Its model and engine stay.
      absent: Remove the door and every replica, and with the node's last service the watchdog and the firewall too.
  timeout:
    description: Seconds to wait for V(drained). By default, the replica's C(drain_timeout).
    type: int
  cover:
    description: For each pool, the addresses and ports of the supervisors whose replicas are to serve meanwhile.
    type: dict
  update:
    description: The release on C(trial) and the C(fallback), from M(rackrail.vllm.plan).
    type: dict
  number:
    description: The release's number.
    type: int
  spec:
    description: This node's part of the release, from M(rackrail.vllm.plan).
    type: dict
  secret_env:
    description: The secret variables of O(spec), as JSON.
    type: json
  probe:
    description: How the release is verified, from M(rackrail.vllm.plan).
    type: dict
"""

EXAMPLES = r"""
- name: Stop a service on this node
  rackrail.vllm.release:
    service: deepseek
    state: stopped
"""

import json
from typing import Any

from ..module_utils.base.changes import Changes, run_module
from ..module_utils.base.names import checked_name, service_of
from ..module_utils.base.system import NodeError
from ..module_utils.door import front_door
from ..module_utils.firewall import nftables
from ..module_utils.service import releases, verification
from ..module_utils.watchdog import unit as watchdog

NEEDS = {"staged": ("number", "spec"), "covered": ("cover",), "started": ("number",), "accepted": ("number", "probe")}


def step(params: dict[str, Any], changes: Changes) -> None:
    service, state = checked_name(params["service"]), params["state"]
    if any(params[name] is None for name in NEEDS.get(state, ())):
        raise NodeError(f"The state {state} needs {' and '.join(NEEDS[state])}.")
    if state == "staged":
        releases.stage(changes, service, params["number"], params["spec"], json.loads(params["secret_env"] or "{}"))
    elif state == "covered":
        require_cover(service, params["cover"])
    elif state == "pending" and params["update"]:
        releases.begin_update(changes, service, params["update"])
    elif state == "pending":
        releases.end_update(changes, service)
    elif state == "started":
        releases.start(changes, service, params["number"])
    elif state == "accepted":
        releases.accept(changes, service, params["number"], params["probe"])
    elif state == "drained":
        releases.drain(changes, {service: params["timeout"]})
    elif state == "emptied":
        releases.drain(changes, dict.fromkeys(replicas_of(service)))
    elif state == "halted":
        releases.halt(changes, service)
    elif state == "left":
        releases.leave(changes, service)
    elif state == "stopped":
        front_door.close(changes, service)
        for replica in replicas_of(service):
            releases.stop(changes, replica)
    else:
        remove(changes, service)


def require_cover(replica: str, cover: dict[str, list[str]]) -> None:
    for pool, supervisors in cover.items():
        if not verification.await_cover(service_of(pool), supervisors):
            raise NodeError(
                f"No other replica of {pool} takes requests any more, so {replica} was left as it is.\n"
                "  Bring another replica back first. --force, or -e service_force=true, accepts the outage."
            )


def replicas_of(service: str) -> list[str]:
    return [name for name in releases.replica_names() if service_of(name) == service]


def remove(changes: Changes, service: str) -> None:
    own = replicas_of(service)
    is_last = bool(own) and own == releases.replica_names()
    front_door.remove(changes, service)
    for replica in own:
        releases.leave(changes, replica)
    if is_last:
        watchdog.remove(changes)
        nftables.remove(changes)
        changes.remove(releases.UNIT_FILE)


def main() -> None:
    options = {
        "service": {"type": "str", "required": True},
        "state": {
            "type": "str",
            "required": True,
            "choices": [*NEEDS, "pending", "drained", "emptied", "halted", "left", "stopped", "absent"],
        },
        "timeout": {"type": "int"},
        "cover": {"type": "dict"},
        "update": {"type": "dict"},
        "number": {"type": "int"},
        "spec": {"type": "dict"},
        "secret_env": {"type": "json", "no_log": True},
        "probe": {"type": "dict"},
    }
    run_module(options, step)


if __name__ == "__main__":
    main()
