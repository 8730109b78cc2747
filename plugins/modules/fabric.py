#!/usr/bin/python
# Copyright: Rackrail contributors
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: fabric
short_description: "Internal: Judge the fabric's last test, and lay out the next"
description:
  - It works from C(rackrail_plan), on the controller. The role C(fabric) calls it until there is no next stage.
author: Rackrail contributors (!UNKNOWN)
extends_documentation_fragment: [rackrail.vllm.attributes.read_only, rackrail.vllm.internal]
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
  last_in:
    description: The variable that holds this module's last result.
    type: str
    default: fabric_result
  measured_in:
    description: The variable in which each host has registered its measurements.
    type: str
    default: fabric_measured
"""

EXAMPLES = "# See roles/fabric/tasks/stage.yml."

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
