#!/usr/bin/python
# Copyright: Rackrail contributors
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: fabric
short_description: Judge the fabric's last test, and lay out the next
description:
  - It works from C(rackrail_plan), from its own last result as C(fabric_result), and from each host's
    C(fabric_measured). It connects to no node. The role C(fabric) calls it until there is no next stage.
author: Rackrail contributors (!UNKNOWN)
extends_documentation_fragment: rackrail.vllm.attributes.read_only
options:
  stages:
    description: Those that may run. V(packets) is the tests ports, packets, cross_rail and tcp.
    type: list
    elements: str
    choices: [packets, bandwidth, verbs, all_reduce, mori]
    default: [packets, bandwidth, verbs, all_reduce, mori]
  after:
    description: The stage that has just been measured.
    type: str
    choices: [packets, bandwidth, verbs, all_reduce, mori]
  requested:
    description: Run the heavy tests although no replica is about to start for the first time.
    type: bool
    default: true
  fail:
    description: Fail if a test does.
    type: bool
    default: true
"""

EXAMPLES = r"""
- name: Lay out the first test
  rackrail.vllm.fabric:
    stages: [packets]
  register: fabric_result
  run_once: true
"""

RETURN = r"""
report:
  description: All that is known so far, as C(rackrail check --fabric --json) prints it under C(fabric).
  returned: success
  type: dict
notices:
  description: The report's warnings.
  returned: success
  type: list
  elements: str
stage:
  description: The next stage, or null.
  returned: success
  type: str
rounds:
  description: For each round of that stage, each host's job for M(rackrail.vllm.fabric_probe).
  returned: success
  type: list
  elements: dict
hosts:
  description: The hosts that have a job in any round.
  returned: success
  type: list
  elements: str
run:
  description: An id for the stage's files and processes.
  returned: success
  type: str
"""
