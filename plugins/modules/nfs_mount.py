#!/usr/bin/python
# Copyright: Rackrail contributors
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: nfs_mount
short_description: Mount an NFS share, now and at boot
version_added: 0.1.0
description:
  - Tries the share out before it writes an entry in C(/etc/fstab), and then lets systemd mount it. Other lines stay.
  - Adopts a share that is mounted already, and someone else's entry for it.
  - Refuses to mount over files or over another mount. A dead server is an error within a minute.
  - Leaves the file C(.rackrail-share.json) on a share that root may write to, and changes no owner.
author: Rackrail contributors (!UNKNOWN)
extends_documentation_fragment: rackrail.vllm.attributes
options:
  source:
    description: The export, as in C(nfs.example.com:/shared).
    type: str
    required: true
  path:
    description: The mount point.
    type: str
    required: true
  options:
    description:
      - Mount options. Changed ones take effect when the share is next mounted.
      - Defaults to C(_netdev), C(nofail), C(x-systemd.automount), C(x-systemd.idle-timeout=600) and C(vers=4.2).
    type: list
    elements: str
  needed_by:
    description: systemd services that wait for the share when they start.
    type: list
    elements: str
    default: []
"""

EXAMPLES = r"""
- name: Mount the models
  rackrail.vllm.nfs_mount:
    source: nfs.example.com:/shared
    path: /mnt/shared
"""

RETURN = r"""
identity:
  description: Equal on all nodes that see the same folder.
  returned: success
  type: str
source:
  description: The export, by which to tell whose identities should be equal.
  returned: success
  type: str
"""

import re

from ..module_utils.base.changes import Changes, Params, Result, run_module
from ..module_utils.base.system import NodeError
from ..module_utils.storage import nfs_client


def mount(params: Params, changes: Changes) -> Result:
    options = list(params["options"] or nfs_client.DEFAULT_OPTIONS)
    for option in options:
        if not re.fullmatch(r"[\w.:=/@+-]+", option):
            raise NodeError(f"{option!r} is not a mount option. Give a list, as in [nofail, vers=4.2].")
    for service in params["needed_by"]:
        if not re.fullmatch(r"[\w.:@-]+\.service", service):
            raise NodeError(f"{service!r} is not a service. Give its whole name, as in docker.service.")
    folder = nfs_client.provide(
        changes,
        {"source": params["source"], "path": params["path"], "options": options, "needed_by": params["needed_by"]},
    )
    return {"identity": folder["identity"], "source": params["source"]}


def main() -> None:
    options = {
        "source": {"type": "str", "required": True},
        "path": {"type": "str", "required": True},
        "options": {"type": "list", "elements": "str"},
        "needed_by": {"type": "list", "elements": "str", "default": []},
    }
    run_module(options, mount)


if __name__ == "__main__":
    main()
