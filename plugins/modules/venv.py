#!/usr/bin/python
# Copyright: Rackrail contributors
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: venv
short_description: Have packages in a virtual environment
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

from pathlib import Path
from typing import Any

from ..module_utils.base.changes import Changes, run_module
from ..module_utils.base.system import NodeError, attempt
from ..module_utils.software import depot_cache, proxy

_INSTALL_SECONDS = 6 * 3600


def install(params: dict[str, Any], changes: Changes) -> None:
    if not Path(params["path"], "bin/pip").exists():
        changes.run(params["python"], "-m", "venv", params["path"])
        if changes.check_mode:
            return
    pip = [f"{params['path']}/bin/python", "-m", "pip", "install", "--no-cache-dir"]
    depot = depot_cache.variables()
    env = {**proxy.variables(), **depot, **({"PIP_INDEX_URL": params["index"]} if params["index"] else {})}
    options = ["--dry-run"] if changes.check_mode else []
    done = attempt([*pip, *options, "--", *params["requirements"]], _INSTALL_SECONDS, env=env)
    if done.returncode != 0:
        fix = "Check the versions, and the node's way to its index; rackrail_proxy and rackrail_pip_index change that."
        fix = "Gather the depot again, with this inventory." if depot else fix
        raise NodeError(f"pip failed in {params['path']}: {done.stderr.strip()[-1500:]}\n  {fix}")
    changes.changed |= "Successfully installed" in done.stdout or "Would install" in done.stdout


def main() -> None:
    options = {
        "path": {"type": "str", "required": True},
        "python": {"type": "str", "default": "python3"},
        "requirements": {"type": "list", "elements": "str", "required": True},
        "index": {"type": "str", "no_log": True},
    }
    run_module(options, install)


if __name__ == "__main__":
    main()
