#!/usr/bin/python
# Copyright: Rackrail contributors
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: depot_contents
short_description: "Internal: Work out what a depot must hold for the inventory"
description:
  - It runs on the controller, and connects to no node. M(rackrail.vllm.gather) fetches what it names.
  - It returns the C(software), C(images) and C(models), the C(tools) that fetching them needs, and C(notices).
author: Rackrail contributors (!UNKNOWN)
extends_documentation_fragment: [rackrail.vllm.attributes, rackrail.vllm.internal]
options:
  facts:
    description: What M(rackrail.vllm.discover) found on the connected machine, which has the nodes' system.
    type: dict
    required: true
  kernel:
    description: The nodes' C(uname -r), for the drivers' headers. By default the connected machine's.
    type: str
"""

EXAMPLES = "# fmt: text (for an example, see playbooks/gather.yml)"
