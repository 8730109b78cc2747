#!/usr/bin/python
# Copyright: Rackrail contributors
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: refuse
short_description: "Internal: End a run for bad input"
description:
  - As M(ansible.builtin.fail), but C(rackrail) then ends with status 2.
author: Rackrail contributors (!UNKNOWN)
extends_documentation_fragment: [rackrail.vllm.attributes.read_only, rackrail.vllm.internal]
options:
  msg:
    description: The cause and the fix.
    type: str
    required: true
"""

EXAMPLES = "# fmt: text (for an example, see playbooks/rollback.yml)"
