#!/usr/bin/python
# Copyright: Rackrail contributors
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: check
short_description: Judge the nodes' health, and their versions against the baseline
version_added: 0.1.0
description:
  - Judges the results of M(rackrail.vllm.discover) for all hosts of the play. It connects to no node.
  - Unless O(gate), it asks each node's BMC, if C(rackrail_bmc_address) names one.
author: Rackrail contributors (!UNKNOWN)
extends_documentation_fragment: rackrail.vllm.attributes.read_only
options:
  gate:
    description:
      - Fail if a check fails, show the warnings briefly, and ask no BMC.
      - C(rackrail_plan) then says which GPUs the services need, and in check mode which hosts are not yet prepared.
    type: bool
    default: false
  facts_in:
    description: The variable in which each host has registered its discovery.
    type: str
    default: rackrail_facts
  bundle:
    description: Also write the redacted facts of the nodes that were reached to this file on the controller.
    type: str
  burnt_in:
    description: "Internal: the variable in which each host has registered its burn-in, if that is to be judged too."
    type: str
"""

EXAMPLES = r"""
- name: Stop if a node is unfit
  rackrail.vllm.check:
    gate: true
  run_once: true
"""

RETURN = r"""
report:
  description: Every finding of every host, as C(rackrail check --json) prints it.
  returned: success
  type: dict
notices:
  description: In brief, which checks warn and which hosts are pending.
  returned: success
  type: list
  elements: str
advice:
  description: Each warning in full.
  returned: success
  type: list
  elements: str
burn:
  description: "Internal: what each node would do in a burn-in."
  returned: success
  type: dict
failure:
  description: Each failure in full, and how to waive it. Empty if there is none.
  returned: success
  type: str
"""
