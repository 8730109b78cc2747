#!/usr/bin/python
# Copyright: Rackrail contributors
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: holds
short_description: Keep upgrades away from some packages
version_added: 0.1.0
description:
  - Uses C(apt-mark) or dnf's versionlock.
  - Releases the holds that it made and that are no longer listed, and no others.
author: Rackrail contributors (!UNKNOWN)
extends_documentation_fragment: rackrail.vllm.attributes
options:
  packages:
    description: Installed packages.
    type: list
    elements: str
    required: true
"""

EXAMPLES = r"""
- name: Hold the driver
  rackrail.vllm.holds:
    packages: [amdgpu-dkms, amdgpu-dkms-firmware]
"""


from ..module_utils.base.changes import Changes, Params, run_module
from ..module_utils.hardware.machine import read_system
from ..module_utils.software.holds import hold_only
from ..module_utils.software.installed import read_packages


def hold(params: Params, changes: Changes) -> None:
    manager = read_system()["manager"]
    hold_only(changes, manager, params["packages"], read_packages(manager))


def main() -> None:
    run_module({"packages": {"type": "list", "elements": "str", "required": True}}, hold)


if __name__ == "__main__":
    main()
