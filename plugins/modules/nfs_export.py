#!/usr/bin/python
# Copyright: Rackrail contributors
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: nfs_export
short_description: Export one folder over NFS, to named clients only
version_added: 0.1.0
description:
  - Keeps the export in C(/etc/exports.d/rackrail.exports), with C(root_squash), and starts the server.
  - Other exports are neither edited nor loaded again. A folder that one of them names is refused.
  - A folder that it has to make belongs to the user that root is squashed to. One that exists keeps its owner.
author: Rackrail contributors (!UNKNOWN)
extends_documentation_fragment: rackrail.vllm.attributes
options:
  path:
    description: The folder.
    type: str
    required: true
  clients:
    description: IPv4 addresses, subnets or names. With none, the export is withdrawn and the folder stays.
    type: list
    elements: str
    required: true
"""

EXAMPLES = r"""
- name: Export the models
  rackrail.vllm.nfs_export:
    path: /srv/shared
    clients: [192.168.50.2, 192.168.50.3]
"""

from ..module_utils.base.changes import run_module
from ..module_utils.storage import nfs_exports


def main() -> None:
    options = {
        "path": {"type": "str", "required": True},
        "clients": {"type": "list", "elements": "str", "required": True},
    }
    run_module(options, lambda params, changes: nfs_exports.provide(changes, params["path"], params["clients"]))


if __name__ == "__main__":
    main()
