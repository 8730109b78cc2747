#!/usr/bin/python
# Copyright: Rackrail contributors
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: depot_contents
short_description: "Internal: Work out what a depot must hold for the inventory"
description:
  - It runs on the controller, and connects to no node. M(rackrail.vllm.gather) fetches what it names.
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

EXAMPLES = "# See playbooks/gather.yml."

RETURN = r"""
software:
  description: Packages, wheels and sources.
  returned: success
  type: dict
images:
  description: The images' names.
  returned: success
  type: list
  elements: str
models:
  description: Each with its C(id), C(revision) and C(folder) in the depot.
  returned: success
  type: list
  elements: dict
tools:
  description: The packages that the connected machine needs for this.
  returned: success
  type: list
  elements: str
notices:
  description: What is left out, and why.
  returned: success
  type: list
  elements: str
"""
