#!/usr/bin/python
# Copyright: Rackrail contributors
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: conclude
short_description: "Internal: End a run that has done all that it could, but not all"
description:
  - It fails if either list has anything.
author: Rackrail contributors (!UNKNOWN)
extends_documentation_fragment: [rackrail.vllm.attributes.read_only, rackrail.vllm.internal]
options:
  failures:
    description: What has not been said yet.
    type: list
    elements: str
    default: []
  failed:
    description: The services and downloads that have failed, and said why at the time.
    type: list
    elements: str
    default: []
"""

EXAMPLES = "# fmt: text (for an example, see playbooks/tasks/conclude.yml)"
