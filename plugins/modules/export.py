#!/usr/bin/python
# Copyright: Rackrail contributors
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: export
short_description: Write the planned services as shell scripts, a Kubernetes manifest or a SkyPilot file
version_added: 0.1.0
description:
  - Runs on the controller, after the C(plan) role. No file holds a secret.
author: Rackrail contributors (!UNKNOWN)
extends_documentation_fragment: rackrail.vllm.left_out
attributes:
  check_mode:
    description: Reports whether a file would change, and writes none.
    support: full
  diff_mode:
    description: Shows nothing.
    support: none
options:
  folder:
    description: Where to write, on the controller.
    type: str
    required: true
  format:
    description: V(scripts), V(kubernetes), V(skypilot), V(monitoring) or V(litellm). The default is the first.
    type: raw
  services:
    description: The services' names. By default, all.
    type: raw
  offline:
    description: Whether settings stand in for facts.
    type: bool
    default: false
  force:
    description: Whether a file with other content may be overwritten.
    type: bool
    default: false
  rdma_resource:
    description: For Kubernetes, the name under which the cluster's device plugin offers RDMA, such as V(rdma/hca).
    type: raw
  max_replicas:
    description: For SkyPilot, the most replicas. The default is twice the service's own number.
    type: raw
  target_qps:
    description: For SkyPilot, the requests a second that one replica is to get. The default is 2.
    type: raw
"""

EXAMPLES = r"""
- name: Write a manifest for each service
  rackrail.vllm.export:
    folder: manifests
    format: kubernetes
  run_once: true
"""

RETURN = r"""
files:
  description: The files' paths.
  returned: success
  type: list
  elements: str
notices:
  description: What the files leave to the platform.
  returned: success
  type: list
  elements: str
"""
