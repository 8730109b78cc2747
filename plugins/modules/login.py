#!/usr/bin/python
# Copyright: Rackrail contributors
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: login
short_description: "Internal: Hand a node's SSH and become settings to the rackrail command"
description:
  - Sends the settings, templated and decrypted, to a Unix socket. So the passwords are in no result, log or file.
  - Runs on the controller and connects to no host.
author: Rackrail contributors (!UNKNOWN)
extends_documentation_fragment: [rackrail.vllm.attributes.read_only, rackrail.vllm.internal]
options:
  socket:
    description: The socket on which the command listens.
    type: path
    required: true
"""

EXAMPLES = "# fmt: text (for an example, see playbooks/logins.yml)"
