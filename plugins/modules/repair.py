#!/usr/bin/python
# Copyright: Rackrail contributors
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: repair
short_description: "Internal: Choose the nodes that a repair clears, and those that it takes back"
description:
  - It returns them as C(evacuated) and C(mended), from what the role C(plan) has discovered.
author: Rackrail contributors (!UNKNOWN)
extends_documentation_fragment: [rackrail.vllm.attributes.read_only, rackrail.vllm.internal]
options:
  named:
    description: Nodes to clear whatever their state.
    type: list
    elements: str
    default: []
  answering:
    description: The unreachable nodes that still answer their peers.
    type: list
    elements: str
    default: []
"""

EXAMPLES = "# fmt: text (for an example, see playbooks/repair.yml)"
