#!/usr/bin/python
# Copyright: Rackrail contributors
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: reboots
short_description: "Internal: Put the hosts that need a reboot in batches, or name those that are left"
description:
  - Runs on the controller, and never puts the controller itself in a batch.
  - It returns C(batches), which are lists of hosts.
author: Rackrail contributors (!UNKNOWN)
extends_documentation_fragment: [rackrail.vllm.attributes.read_only, rackrail.vllm.internal]
options:
  needs:
    description: Each host's result of M(rackrail.vllm.assess) for the role C(reboot).
    type: dict
    required: true
  done:
    description: Whether the batches have been rebooted. A host that still needs it then fails the task.
    type: bool
    default: false
"""

EXAMPLES = "# fmt: text (for an example, see roles/reboot/tasks/decide.yml)"
