#!/usr/bin/python
# Copyright: Rackrail contributors
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: gather
short_description: Put software or an image into a depot, for a site with no way out
description:
  - It runs on a connected machine that has the nodes' system. What the depot has already is kept.
author: Rackrail contributors (!UNKNOWN)
extends_documentation_fragment: rackrail.vllm.attributes
options:
  folder:
    description: The depot.
    type: str
    required: true
  software:
    description: As M(rackrail.vllm.depot_contents) returns it.
    type: dict
  image:
    description: An image, which skopeo fetches.
    type: str
  pip_index:
    description: A package index in place of that in the machine's pip settings.
    type: str
"""

EXAMPLES = r"""
- name: Gather an image
  rackrail.vllm.gather:
    folder: /srv/depot
    image: quay.io/prometheus/prometheus:v3.5.0
"""

from pathlib import Path
from typing import Any

from ..module_utils.base.changes import Changes, run_module
from ..module_utils.depot.gathering import gather_image, gather_software


def gather(params: dict[str, Any], changes: Changes) -> None:
    if params["software"]:
        gather_software(changes, Path(params["folder"]), params["software"], params["pip_index"])
    if params["image"]:
        gather_image(changes, Path(params["folder"]), params["image"])


def main() -> None:
    options = {
        "folder": {"type": "str", "required": True},
        "software": {"type": "dict"},
        "image": {"type": "str"},
        "pip_index": {"type": "str", "no_log": True},
    }
    run_module(options, gather)


if __name__ == "__main__":
    main()
