#!/usr/bin/python
# Copyright: Rackrail contributors
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: plan
short_description: Work out addresses, ranks, commands and what is left to do
version_added: 0.1.0
description:
  - Joins the settings with the result of M(rackrail.vllm.discover), which it expects in C(rackrail_facts).
  - Runs on the controller, and fails with every mistake at once.
author: Rackrail contributors (!UNKNOWN)
extends_documentation_fragment: [rackrail.vllm.attributes.read_only, rackrail.vllm.left_out]
options:
  offline:
    description: Plan from the settings alone.
    type: bool
    default: false
  dest:
    description:
      - Write the plan to this file on the controller, as C(rackrail plan --json) prints it, and do not return it.
      - The roles cannot work from that, but for hundreds of nodes it is much quicker.
    type: path
  bundle:
    description:
      - Plan a first deployment on the nodes in this file from M(rackrail.vllm.check), and connect to none.
      - The roles cannot work from that plan.
    type: str
  adopt:
    description:
      - Plan for the hosts in C(rackrail_adopt) as they will be once the role C(membership) has adopted them.
      - Otherwise they are refused, like any node of another cluster.
    type: bool
    default: true
  only:
    description: Plan changes to these services alone, and leave the others as they are. Later plans of the run keep it.
    type: list
    elements: str
  purpose:
    description: "Internal: What the run is for. By default, what C(rackrail_plan) was for."
    type: str
    choices: [deploy, repair, upgrade]
  focus:
    description: "Internal: The nodes that a repair clears, or that an upgrade is changing."
    type: list
    elements: str
  gateway_hosts_in:
    description: The variable with what M(rackrail.vllm.discover) found on the gateway's hosts outside the play.
    type: str
    default: plan_gateway_hosts
  claim:
    description:
      - Mark the folder of the credentials as this cluster's, and set aside the copies that no node may be given.
      - For a run that goes on to change the nodes. Nothing is written in check mode.
    type: bool
    default: false
"""

EXAMPLES = r"""
- name: Plan with no host reachable
  rackrail.vllm.plan:
    offline: true
  run_once: true
  register: rackrail_plan
"""

RETURN = r"""
hosts:
  description: Each node's index, addresses and GPUs and, unless O(offline), the roles that have work on it.
  returned: success
  type: dict
services:
  description: Each service's layout and URL, and each of its nodes' ranks, argv and environment.
  returned: success
  type: dict
ray_clusters:
  description: Each Ray cluster's nodes, URL and applications.
  returned: success
  type: dict
webui:
  description: The chat UI's host and URL.
  returned: with C(rackrail_webui)
  type: dict
monitoring:
  description: Prometheus's host and URL.
  returned: with C(rackrail_monitoring)
  type: dict
format:
  description: The version of the plan's format.
  returned: success
  type: int
notices:
  description: What the operator should know, such as that a change is an outage.
  returned: success
  type: list
  elements: str
work:
  description: Internal. It is for the collection's own roles, and can change in any release.
  returned: success
  type: dict
dest:
  description: The file that has the plan. Nothing else is returned then.
  returned: with O(dest)
  type: str
"""
