#!/usr/bin/python
# Copyright: Rackrail contributors
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: prune
short_description: "Internal: Find the images, models and caches that nothing needs"
description:
  - It returns them as C(unneeded), and as C(missing) the nodes that have not told their stock.
author: Rackrail contributors (!UNKNOWN)
extends_documentation_fragment: [rackrail.vllm.attributes.read_only, rackrail.vllm.internal]
options:
  stock_in:
    description: The variable in which each node has registered its stock.
    type: str
    required: true
  folders:
    description: Models that may go although another cluster could use their storage.
    type: list
    elements: str
    default: []
  only:
    description: The ids of the items that the operator has agreed to.
    type: list
    elements: str
"""

EXAMPLES = "# fmt: text (for an example, see playbooks/prune.yml)"
