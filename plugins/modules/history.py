#!/usr/bin/python
# Copyright: Rackrail contributors
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: history
short_description: "Internal: Read what has happened on a node"
description:
  - It returns the node's C(events), the oldest first.
author: Rackrail contributors (!UNKNOWN)
extends_documentation_fragment: [rackrail.vllm.attributes.read_only, rackrail.vllm.internal]
options:
  since:
    description: Only those from this time on, in seconds since 1970.
    type: float
    default: 0
"""

EXAMPLES = "# fmt: text (for an example, see playbooks/history.yml)"

from ..module_utils.base import history
from ..module_utils.base.changes import Params, Result, run_module


def read(params: Params, __: object) -> Result:
    return {"events": [event for event in history.read() if event["time"] >= params["since"]]}


def main() -> None:
    run_module({"since": {"type": "float", "default": 0}}, read)


if __name__ == "__main__":
    main()
