#!/usr/bin/python
# Copyright: Rackrail contributors
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: fabric_probe
short_description: "Internal: Do one node's part in a test of the fabric"
description:
  - It measures, and judges nothing. M(rackrail.vllm.fabric) hands out the jobs and judges the measurements.
  - What it starts ends at the step V(finish), or after O(timeout) if that step never comes.
  - The step V(finish) returns the C(measurements) of all rounds.
author: Rackrail contributors (!UNKNOWN)
extends_documentation_fragment: rackrail.vllm.internal
attributes:
  check_mode:
    description: Reports what would change, and changes nothing.
    details: It sends traffic and starts processes, so in check mode it measures nothing.
    support: partial
  diff_mode:
    description: Has nothing to show.
    support: N/A
options:
  run:
    description: The id that M(rackrail.vllm.fabric) gave to this stage.
    type: str
    required: true
  stage:
    description: The kind of test.
    type: str
    required: true
    choices: [packets, bandwidth, verbs, all_reduce, mori]
  step:
    description: In each round, every node must V(serve) before any may V(probe).
    type: str
    required: true
    choices: [serve, probe, finish]
  job:
    description: This node's part in the round.
    type: dict
    default: {}
  secret_env:
    description: The variables that O(job) hides, as JSON.
    type: json
  peers:
    description: What the step V(serve) returned on each of the job's peers.
    type: dict
    default: {}
  timeout:
    description: Seconds that a process may live.
    type: int
    default: 900
"""

EXAMPLES = "# fmt: text (for an example, see roles/fabric/tasks/round.yml)"

import json
from types import ModuleType

from ..module_utils.base.changes import Changes, Params, Result, run_module
from ..module_utils.probes import bandwidth, engine, packets
from ..module_utils.probes.workspace import Workspace

PROBES: dict[str, ModuleType] = {
    "packets": packets,
    "bandwidth": bandwidth,
    "verbs": engine,
    "all_reduce": engine,
    "mori": engine,
}


def take_step(params: Params, changes: Changes) -> Result | None:
    if changes.check_mode:
        return {"skipped": True}
    workspace, probes = Workspace(params["run"], params["timeout"]), PROBES[params["stage"]]
    if params["step"] == "serve":
        if params["secret_env"]:
            params["job"]["request"]["env"] |= json.loads(params["secret_env"])
        return dict(probes.serve(workspace, params["job"]))
    if params["step"] == "probe":
        probes.probe(workspace, params["job"], params["peers"])
        return None
    try:
        if probes is not packets:
            probes.finish(workspace)
        return {"measurements": workspace.measurements()}
    finally:
        workspace.clear()


def main() -> None:
    options = {
        "run": {"type": "str", "required": True},
        "stage": {"type": "str", "required": True, "choices": list(PROBES)},
        "step": {"type": "str", "required": True, "choices": ["serve", "probe", "finish"]},
        "job": {"type": "dict", "default": {}},
        "secret_env": {"type": "json", "no_log": True},
        "peers": {"type": "dict", "default": {}},
        "timeout": {"type": "int", "default": 900},
    }
    run_module(options, take_step)


if __name__ == "__main__":
    main()
