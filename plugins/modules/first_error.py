#!/usr/bin/python
# Copyright: Rackrail contributors
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: first_error
short_description: "Internal: Find the first real error of a service's latest start"
description:
  - Reads this node's journal, and passes over warnings and the errors that only follow from another.
  - It returns the C(error), or none. Its C(kind) is 0 for a cause and 1 for a consequence.
author: Rackrail contributors (!UNKNOWN)
extends_documentation_fragment: [rackrail.vllm.attributes.read_only, rackrail.vllm.internal]
options:
  service:
    description: The service's name.
    type: str
    required: true
"""

EXAMPLES = "# fmt: text (for an example, see roles/service/tasks/steps/read_logs.yml)"


from ..module_utils.base import systemd
from ..module_utils.base.changes import Params, Result, run_module
from ..module_utils.base.names import checked_name
from ..module_utils.engine import engine_log
from ..module_utils.service import releases


def find(params: Params, __: object) -> Result:
    unit = releases.engine_unit(checked_name(params["service"]))
    return {"error": engine_log.first_error(systemd.journal(unit))}


def main() -> None:
    run_module({"service": {"type": "str", "required": True}}, find)


if __name__ == "__main__":
    main()
