#!/usr/bin/python
# Copyright: Rackrail contributors
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: venv
short_description: Have packages in a virtual environment
version_added: 0.1.0
description:
  - Unlike M(ansible.builtin.pip) it needs no setuptools, takes a C($) in the path as it is, and keeps the node's proxy
    and the index out of every command line.
author: Rackrail contributors (!UNKNOWN)
extends_documentation_fragment: rackrail.vllm.attributes
options:
  path:
    description: The folder.
    type: str
    required: true
  python:
    description: The Python to make it with.
    type: str
    default: python3
  requirements:
    description: What pip installs.
    type: list
    elements: str
    required: true
  index:
    description: A package index in place of that in the node's pip settings.
    type: str
"""

EXAMPLES = r"""
- name: Install the downloader
  rackrail.vllm.venv:
    path: /opt/hub-tools
    requirements: [huggingface_hub==0.36.0]
"""

from ..module_utils.base.changes import run_module
from ..module_utils.software import venvs


def main() -> None:
    options = {
        "path": {"type": "str", "required": True},
        "python": {"type": "str", "default": "python3"},
        "requirements": {"type": "list", "elements": "str", "required": True},
        "index": {"type": "str", "no_log": True},
    }
    run_module(options, lambda params, changes: venvs.install(changes, **params))


if __name__ == "__main__":
    main()
