#!/usr/bin/python
# Copyright: Rackrail contributors
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: watchdog
short_description: Run the node's watchdog
description:
  - The watchdog finishes an update whose run has ended, and starts a replica again that was given up.
  - Installing or renewing it restarts no engine.
author: Rackrail contributors (!UNKNOWN)
extends_documentation_fragment: rackrail.vllm.attributes
"""

EXAMPLES = r"""
- name: Run the node's watchdog
  rackrail.vllm.watchdog:
"""

from ..module_utils.base.changes import run_module
from ..module_utils.watchdog import unit


def main() -> None:
    run_module({}, lambda __, changes: unit.install(changes))


if __name__ == "__main__":
    main()
