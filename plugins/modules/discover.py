#!/usr/bin/python
# Copyright: Rackrail contributors
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: discover
short_description: Read a node's hardware and the state of all that Rackrail manages
version_added: 0.1.0
description:
  - One call gives the planner all that it knows of a node. It holds no secret, only digests of them.
  - A node that cannot be reached does not fail the task; RV(reason) says why.
author: Rackrail contributors (!UNKNOWN)
extends_documentation_fragment: rackrail.vllm.attributes.read_only
options:
  images:
    description: Images to look for.
    type: list
    elements: str
    default: []
  venvs:
    description: Virtual environments to look for.
    type: list
    elements: str
    default: []
  models:
    description: Model folders to check.
    type: list
    elements: str
    default: []
  named:
    description: Other files and folders that an engine reads, whose hashes are wanted if the node has them.
    type: list
    elements: str
    default: []
  folders:
    description: Paths whose file system is wanted.
    type: list
    elements: str
    default: []
  packages:
    description: Packages to look for, by Debian's names.
    type: list
    elements: str
    default: []
  files:
    description: Files whose text is wanted. None of them may hold a secret.
    type: list
    elements: str
    default: []
  settings:
    description: Flags and variables whose current values are wanted, each as in V(llm --seed). None may be a secret.
    type: list
    elements: str
    default: []
"""

EXAMPLES = r"""
- name: Discover the node
  rackrail.vllm.discover:
    models: [/mnt/shared/models/Qwen/Qwen3-32B]
  register: rackrail_facts
"""

RETURN = r"""
facts:
  description: Links, routes, GPUs, engines, models and services.
  returned: when the node is reachable
  type: dict
between:
  description: The controller's time before and after the call, by which the nodes' clocks are compared.
  returned: when the node is reachable
  type: list
  elements: float
reason:
  description: What SSH said.
  returned: when the node is unreachable
  type: str
"""

from ..module_utils.base.changes import run_module
from ..module_utils.discovery import discover


def main() -> None:
    names = ("images", "venvs", "models", "named", "folders", "packages", "files", "settings")
    options = {name: {"type": "list", "elements": "str", "default": []} for name in names}
    run_module(options, lambda params, __: {"facts": discover(**params)})


if __name__ == "__main__":
    main()
