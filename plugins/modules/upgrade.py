#!/usr/bin/python
# Copyright: Rackrail contributors
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: upgrade
short_description: "Internal: Put the nodes that an upgrade changes in order"
description:
  - It returns the C(batches), from what the role C(plan) has discovered, and refuses one that would be an outage.
author: Rackrail contributors (!UNKNOWN)
extends_documentation_fragment: [rackrail.vllm.attributes.read_only, rackrail.vllm.internal]
options:
  status:
    description: The whole cluster's status.
    type: dict
    required: true
  listed_in:
    description: The variable in which each node has registered its security updates.
    type: str
    required: true
  force:
    description: Accept an outage.
    type: bool
    default: false
"""

EXAMPLES = "# fmt: text (for an example, see playbooks/upgrade.yml)"
