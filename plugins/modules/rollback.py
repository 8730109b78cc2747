#!/usr/bin/python
# Copyright: Rackrail contributors
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: rollback
short_description: Work out how to take a service's latest change back
description:
  - Reads the result of M(rackrail.vllm.discover), which it expects in C(rackrail_facts).
  - Runs on the controller. The C(service) role does the rest.
author: Rackrail contributors (!UNKNOWN)
extends_documentation_fragment: rackrail.vllm.attributes.read_only
options:
  service:
    description: The service's name.
    type: str
    required: true
  only_trials:
    description: Go back only from a trial of C(rackrail tune), to the release that was last deployed.
    type: bool
    default: false
"""

EXAMPLES = r"""
- name: Find the previous release
  rackrail.vllm.rollback:
    service: deepseek
  run_once: true
"""

RETURN = r"""
notices:
  description: The release that each replica will have.
  returned: success
  type: list
  elements: str
"""
