#!/usr/bin/python
# Copyright: Rackrail contributors
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: proxy
short_description: Give apt, dnf, dockerd and Rackrail's own downloads a proxy
version_added: 0.1.0
description:
  - Engines, Ray and the probes never get it. Files that hold a password are for root alone.
author: Rackrail contributors (!UNKNOWN)
extends_documentation_fragment: rackrail.vllm.attributes
options:
  url:
    description: An address, or a mapping of C(http_proxy), C(https_proxy) and C(no_proxy). None undoes the module.
    type: raw
  bypass:
    description: Hosts, domains and subnets that are reached directly.
    type: list
    elements: str
    default: []
"""

EXAMPLES = r"""
- name: Set the proxy
  rackrail.vllm.proxy:
    url: http://proxy.example.com:3128
    bypass: [.example.com]
"""

import json

from ..module_utils.base.changes import Changes, Params, run_module
from ..module_utils.hardware.machine import read_system
from ..module_utils.software import proxy


def configure(params: Params, changes: Changes) -> None:
    """The action plugin has checked both options, and joined them in `url` as JSON."""
    proxy.configure(changes, json.loads(params["url"]) if params["url"] else None, read_system()["manager"])


def main() -> None:
    bypass = {"type": "list", "elements": "str", "default": [], "no_log": False}
    run_module({"url": {"type": "raw", "no_log": True}, "bypass": bypass}, configure)


if __name__ == "__main__":
    main()
