#!/usr/bin/python
# Copyright: Rackrail contributors
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: burn
short_description: "Internal: Load a node's idle GPUs, and measure them"
description:
  - It returns what it has measured as C(burnt). M(rackrail.vllm.check) hands out the jobs, and judges.
  - What it starts ends by itself if the controller never returns.
author: Rackrail contributors (!UNKNOWN)
extends_documentation_fragment: [rackrail.vllm.internal, rackrail.vllm.polled]
attributes:
  check_mode:
    description: Reports what would change, and changes nothing.
    details: It starts processes, so in check mode it measures nothing.
    support: partial
  diff_mode:
    description: Has nothing to show.
    support: N/A
options:
  run:
    description: The id that M(rackrail.vllm.check) gave to this burn-in.
    type: str
    required: true
  job:
    description: This node's engines and GPUs.
    type: dict
    required: true
"""

EXAMPLES = "# fmt: text (for an example, see roles/check/tasks/burn.yml)"

import time

from ..module_utils.base.changes import Changes, Params, Result, run_module
from ..module_utils.probes import burn, engine
from ..module_utils.probes.workspace import Workspace


def measure(params: Params, changes: Changes) -> Result:
    if changes.check_mode:
        return {"skipped": True}
    workspace = Workspace(params["run"], burn.lifetime(params["job"]))
    time.sleep(min(params["elapsed"], 3))
    if isinstance(outcome := burn.advance(workspace, params["job"]), str):
        return {"progress": outcome}
    engine.finish(workspace)
    workspace.clear()
    return {"burnt": outcome}


def main() -> None:
    options = {"run": {"type": "str", "required": True}, "job": {"type": "dict", "required": True}}
    run_module({**options, "elapsed": {"type": "int", "default": 0}}, measure)


if __name__ == "__main__":
    main()
