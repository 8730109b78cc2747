#!/usr/bin/python
# Copyright: Rackrail contributors
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: rollback
short_description: "Internal: Work out how to take a service's latest change back"
description:
  - Reads the result of M(rackrail.vllm.discover), which it expects in C(rackrail_facts).
  - Runs on the controller. The C(service) role does the rest.
  - It returns the C(steps), and C(notices) that name the release which each replica will have.
author: Rackrail contributors (!UNKNOWN)
extends_documentation_fragment: [rackrail.vllm.attributes.read_only, rackrail.vllm.internal, rackrail.vllm.left_out]
options:
  service:
    description: The service's name.
    type: str
    required: true
  only_trials:
    description: Go back only from a trial of C(rackrail tune), to the release that was last deployed.
    type: bool
    default: false
  restart:
    description: Take nothing back, and start each replica again as the release that it has.
    type: bool
    default: false
  artifacts_in:
    description: The variable in which each host has registered its result of M(rackrail.vllm.way_back).
    type: str
    default: service_way_back
"""

EXAMPLES = "# fmt: text (for an example, see roles/service/tasks/previous.yml)"
