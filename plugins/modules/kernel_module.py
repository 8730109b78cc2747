#!/usr/bin/python
# Copyright: Rackrail contributors
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: kernel_module
short_description: Have a driver built for the running kernel, and loaded
version_added: 0.1.0
description:
  - Builds it with DKMS if the kernel would not load this version, and reports the first error of a build that fails.
  - Never unloads a module.
author: Rackrail contributors (!UNKNOWN)
extends_documentation_fragment: rackrail.vllm.attributes
options:
  name:
    description: The module.
    type: str
    required: true
  version:
    description: The start of its version.
    type: str
    required: true
  dkms_names:
    description: The names that DKMS may have for its source.
    type: list
    elements: str
    default: []
  load:
    description: Modules to load.
    type: list
    elements: str
    default: []
"""

EXAMPLES = r"""
- name: Build and load amdgpu
  rackrail.vllm.kernel_module:
    name: amdgpu
    version: 6.14.14
    dkms_names: [amdgpu]
    load: [amdgpu]
"""


from ..module_utils.base.changes import Changes, Params, run_module
from ..module_utils.software import kernel_modules


def provide(params: Params, changes: Changes) -> None:
    kernel_modules.build(changes, params["name"], params["version"], params["dkms_names"])
    for name in params["load"]:
        kernel_modules.load(changes, name)


def main() -> None:
    text, names = {"type": "str", "required": True}, {"type": "list", "elements": "str", "default": []}
    run_module({"name": text, "version": text, "dkms_names": names, "load": names}, provide)


if __name__ == "__main__":
    main()
