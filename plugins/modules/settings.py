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
author: Rackrail contributors (!UNKNOWN)
extends_documentation_fragment: [rackrail.vllm.attributes.read_only, rackrail.vllm.internal, rackrail.vllm.left_out]
options:
  reports_in:
    description:
      - The variable in which each host has registered its answer to M(rackrail.vllm.status).
      - With it, a node of another cluster is refused.
    type: str
"""

EXAMPLES = "# See roles/plan/tasks/plan.yml."

RETURN = r"""
id:
  description: The cluster's id. Without O(reports_in), it is the one that this controller remembers, if any.
  returned: success
  type: str
credentials_path:
  description: The cluster's own folder of credentials on the controller.
  returned: success
  type: str
watch:
  description: For each host, the options to give to M(rackrail.vllm.discover).
  returned: success
  type: dict
services:
  description: Each service's hosts, served name and port.
  returned: success
  type: dict
"""
