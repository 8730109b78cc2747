#!/usr/bin/python
# Copyright: Rackrail contributors
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: settings
short_description: "Internal: Check the settings of every node"
description:
  - Reads the C(rackrail_) variables of all hosts in C(gpu_nodes), and fails with every mistake in them.
  - Runs on the controller and connects to no host.
  - It returns the cluster's C(id), C(credentials_path) and C(services), and each host's C(watch) for discovery.
author: Rackrail contributors (!UNKNOWN)
extends_documentation_fragment: [rackrail.vllm.attributes.read_only, rackrail.vllm.internal, rackrail.vllm.left_out]
options:
  reports_in:
    description:
      - The variable in which each host has registered its answer to M(rackrail.vllm.status).
      - With it, a node of another cluster is refused.
    type: str
"""

EXAMPLES = "# fmt: text (for an example, see roles/plan/tasks/plan.yml)"
