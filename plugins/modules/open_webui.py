#!/usr/bin/python
# Copyright: Rackrail contributors
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: open_webui
short_description: Run Open WebUI in a container, connected to OpenAI-compatible endpoints
description:
  - Sign-up is closed. The administrator's first password is in C(/var/lib/rackrail/webui/admin.password).
  - Accounts and chats are in C(/var/lib/rackrail/webui/data), which this module never removes.
  - If it does not come up, the previous image and settings are put back, with the database as it was.
author: Rackrail contributors (!UNKNOWN)
extends_documentation_fragment: rackrail.vllm.attributes
options:
  state:
    description: Whether it is to run.
    type: str
    default: present
    choices: [present, absent]
  settings:
    description: C(image), C(listen), C(port), C(admin_email) and C(env), as in C(rackrail_webui).
    type: raw
    default: {}
  connections:
    description: Each has a C(url), and may have a C(key_file) on the controller and a C(certificate) to trust, as PEM
      or as a C(certificate_file) there.
    type: list
    elements: dict
    default: []
"""

EXAMPLES = r"""
- name: Run the chat UI
  rackrail.vllm.open_webui:
    settings: {port: 3000}
    connections:
      - {url: "http://192.168.50.2:8777/v1", key_file: credentials/deepseek.key}
"""

import json
from typing import Any

from ..module_utils.base.changes import Changes, run_module
from ..module_utils.webui import rollout


def configure(params: dict[str, Any], changes: Changes) -> None:
    if params["state"] == "absent":
        rollout.remove(changes)
    else:
        rollout.configure(changes, json.loads(params["settings"]))


def main() -> None:
    # The action plugin has put the connections and their keys into the settings.
    options: dict[str, Any] = {
        "state": {"type": "str", "default": "present", "choices": ["present", "absent"]},
        "settings": {"type": "raw", "default": {}, "no_log": True},
        "connections": {"type": "list", "elements": "dict", "default": []},
    }
    run_module(options, configure)


if __name__ == "__main__":
    main()
