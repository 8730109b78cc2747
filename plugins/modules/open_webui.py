#!/usr/bin/python
# Copyright: Rackrail contributors
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: open_webui
short_description: "Internal: Run Open WebUI in a container, connected to OpenAI-compatible endpoints"
description:
  - Sign-up is closed. The administrator's first password is in C(/var/lib/rackrail/webui/admin.password).
  - Accounts and chats are in C(/var/lib/rackrail/webui/data), which this module never removes.
  - If it does not come up, the previous image and settings are put back, with the database as it was.
author: Rackrail contributors (!UNKNOWN)
extends_documentation_fragment: [rackrail.vllm.attributes, rackrail.vllm.internal]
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
    description: The endpoints. The files are on the controller.
    type: list
    elements: dict
    default: []
    suboptions:
      url: {description: Its address., type: str, required: true}
      key_file: {description: The file with its API key., type: str}
      certificate: {description: A certificate to trust as PEM., type: str}
      certificate_file: {description: The file of such a certificate., type: str}
"""

EXAMPLES = "# fmt: text (for an example, see roles/open_webui/tasks/main.yml)"

import json

from ..module_utils.base.changes import Changes, Params, run_module
from ..module_utils.contracts.options import WEBUI_CONNECTION
from ..module_utils.webui import rollout


def configure(params: Params, changes: Changes) -> None:
    if params["state"] == "absent":
        rollout.remove(changes)
    else:
        rollout.configure(changes, json.loads(params["settings"]))


def main() -> None:
    # The action plugin has put the connections and their keys into the settings.
    options = {
        "state": {"type": "str", "default": "present", "choices": ["present", "absent"]},
        "settings": {"type": "raw", "default": {}, "no_log": True},
        "connections": {"type": "list", "elements": "dict", "default": [], "options": WEBUI_CONNECTION},
    }
    run_module(options, configure)


if __name__ == "__main__":
    main()
