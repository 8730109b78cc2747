#!/usr/bin/python
# Copyright: Rackrail contributors
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: fabric
short_description: "Internal: Judge the fabric's last test, and lay out the next"
description:
  - It works from C(rackrail_plan), on the controller. The role C(fabric) calls it until there is no next stage.
  - It returns the C(report) so far and the next C(stage), with its C(run) id, C(hosts) and C(rounds) of jobs.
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

EXAMPLES = "# fmt: text (for an example, see roles/fabric/tasks/judge.yml)"
