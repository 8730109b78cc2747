#!/usr/bin/python
# Copyright: Rackrail contributors
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: package_sources
short_description: Add vendors' signed repositories, and choose the exact packages to install
description:
  - Does nothing if the packages are there.
  - Else it adds the repositories, and takes out again one that is wrongly signed.
  - It installs nothing itself; RV(install) is for M(ansible.builtin.apt) or M(ansible.builtin.dnf).
author: Rackrail contributors (!UNKNOWN)
extends_documentation_fragment: rackrail.vllm.attributes
options:
  names:
    description: The system's own packages, by Debian's names.
    type: list
    elements: str
    default: []
  packages:
    description: Each with C(names), of which the first that has the C(version) is taken, and C(optional).
    type: list
    elements: dict
    default: []
  repositories:
    description: Each with C(name), C(url), C(keys), C(suite), C(preferences) and C(options).
    type: list
    elements: dict
    default: []
  replaces:
    description: Patterns of installed packages that may change, so that Rackrail's holds on them are released.
    type: list
    elements: str
    default: []
"""

EXAMPLES = r"""
- name: Look for the packages
  rackrail.vllm.package_sources:
    names: [python3-dev]
  register: found
"""

RETURN = r"""
install:
  description: What is missing, with its versions.
  returned: success
  type: list
  elements: str
manager:
  description: C(apt) or C(dnf).
  returned: success
  type: str
no_proxy:
  description: The hosts that the node reaches without its proxy.
  returned: success
  type: str
apt_config:
  description: The settings that point apt at a depot's packages, or an empty string.
  returned: success
  type: str
"""

from typing import Any

from ..module_utils.base.changes import Changes, run_module
from ..module_utils.base.system import NodeError
from ..module_utils.hardware.machine import read_system
from ..module_utils.software import depot_cache, holds, proxy, repositories
from ..module_utils.software.installed import matching, read_packages
from ..module_utils.software.resolve import choose, describe, lacking, native_names, needs_looking_up, package


def prepare(params: dict[str, Any], changes: Changes) -> dict[str, Any]:
    system = read_system()
    manager, installed = system["manager"], read_packages(system["manager"])
    missing = lacking([*map(package, native_names(params["names"], manager)), *params["packages"]], installed)
    result = {"manager": manager, "no_proxy": proxy.variables().get("no_proxy", "")}
    result["apt_config"] = depot_cache.variables().get("APT_CONFIG", "")
    if not missing:
        return {**result, "install": []}
    if manager is None:
        raise NodeError(f"Packages are installed with apt or dnf, and {system['name']} is of neither family.")
    for repository in params["repositories"]:
        repositories.add(changes, manager, repository)
    if changes.check_mode:
        return {**result, "install": [describe(own) for own in missing if not own["optional"]]}
    ours = holds.read_holds(manager)["ours"]
    changing = matching(ours, [*params["replaces"], *(name for own in missing for name in own["names"])])
    holds.hold_only(changes, manager, set(ours) - set(changing), installed)
    names = [name for own in missing if needs_looking_up(own) for name in own["names"]]
    return {**result, "install": choose(missing, repositories.offered(manager, names) if names else {}, manager)}


def main() -> None:
    kinds = {"names": "str", "packages": "dict", "repositories": "dict", "replaces": "str"}
    run_module({name: {"type": "list", "elements": kind, "default": []} for name, kind in kinds.items()}, prepare)


if __name__ == "__main__":
    main()
