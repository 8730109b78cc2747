#!/usr/bin/python
# Copyright: Rackrail contributors
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: pack
short_description: "Internal: Pack folders of code for Ray"
description:
  - Runs on the controller, and writes only to Ansible's temporary folder.
  - The same files always give the same archive and name. Hidden files, caches, venvs and C(credentials) are left out.
  - It returns each archive's path on the controller in C(sources), and on the nodes in C(archives).
author: Rackrail contributors (!UNKNOWN)
extends_documentation_fragment: [rackrail.vllm.attributes.read_only, rackrail.vllm.internal]
options:
  folders:
    description: Folders on the controller, each by a name.
    type: dict
    required: true
  destination:
    description: The folder in which the nodes are to have the archives.
    type: str
    required: true
"""

EXAMPLES = "# fmt: text (for an example, see roles/ray_apps/tasks/main.yml)"
