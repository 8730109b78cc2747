#!/usr/bin/python
# Copyright: Rackrail contributors
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: gateway_secrets
short_description: "Internal: The gateway's keys and certificate, which the plan has only as digests"
description:
  - Runs on the controller. It makes the keys that are new, and keeps a copy of each in C(credentials).
  - It returns C(secrets), so the task needs C(no_log). It therefore never fails, but returns a C(problem).
author: Rackrail contributors (!UNKNOWN)
extends_documentation_fragment: [rackrail.vllm.attributes, rackrail.vllm.internal]
options:
  held:
    description: The keys that M(rackrail.vllm.gateway) has read on the hosts.
    type: list
    elements: str
    default: []
  authority:
    description: The cluster's certificate authority with its key, if a certificate is to be issued.
    type: str
"""

EXAMPLES = "# fmt: text (for an example, see roles/gateway/tasks/prepare.yml)"
