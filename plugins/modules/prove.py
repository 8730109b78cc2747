#!/usr/bin/python
# Copyright: Rackrail contributors
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: prove
short_description: "Internal: Prove a new release at length and under load"
description:
  - Runs on the replica's head. A deployment first leaves a brief with the release, and runs the proof once it answers.
  - A proof that fails returns its C(fault). One that passes is stored with the release, and returns C(answers),
    what each check has shown, and C(notices).
author: Rackrail contributors (!UNKNOWN)
extends_documentation_fragment:
  - rackrail.vllm.attributes
  - rackrail.vllm.internal
  - rackrail.vllm.probe
  - rackrail.vllm.polled
options:
  service:
    description: The replica's name.
    type: str
    required: true
  number:
    description: The release's number. V(repeated) needs none.
    type: int
  state:
    description: The step to take.
    type: str
    required: true
    choices:
      proved: Run the proof that the brief asks for.
      repeated: Run the proof of the release that serves again, and compare it with the stored one.
      described: Return the release's C(subject) and its stored C(proof), for C(rackrail evaluate).
  as_pair:
    description: Ask through the front door, so that the KV cache travels from prefill to decode.
    type: bool
    default: false
"""

EXAMPLES = "# fmt: text (for an example, see roles/service/tasks/steps/prove_in_depth.yml)"

from ..module_utils.base.changes import Changes, Params, Result, run_module
from ..module_utils.base.names import checked_name
from ..module_utils.contracts.options import PROBE, TEXT, as_given
from ..module_utils.engine.client import Unproven
from ..module_utils.proof.words import notices_of
from ..module_utils.service import proofs


def step(params: Params, changes: Changes) -> Result:
    replica, number = checked_name(params["service"]), params["number"]
    if params["state"] == "described":
        return dict(proofs.described(replica, number))
    if changes.check_mode:
        return {"answers": {}}
    try:
        if params["state"] == "repeated":
            proof = proofs.repeat(replica)
        else:
            proof = proofs.prove_in_depth(
                changes, replica, number, as_given(params["probe"]), as_pair=params["as_pair"]
            )
    except Unproven as failure:
        return {"failed": True, "msg": f"during its proof at length and under load, {failure}"}
    if not proof:
        return {"answers": {}}
    if proof["fault"]:
        return {"failed": True, "msg": proof["fault"]["what"], "fault": proof["fault"]}
    notices = notices_of(replica, proof["summary"])
    for notice in notices:
        changes.warn(notice)
    return {"answers": proof["summary"]["proved"], "notices": notices}


def main() -> None:
    options = {
        "service": TEXT,
        "number": {"type": "int"},
        "state": {**TEXT, "choices": ["proved", "repeated", "described"]},
        "probe": {"type": "dict", "options": PROBE},
        "as_pair": {"type": "bool", "default": False},
        "elapsed": {"type": "int", "default": 0},
    }
    numbered = [("state", state, ["number"]) for state in ("proved", "described")]
    run_module(options, step, required_if=[*numbered, ("state", "proved", ["probe"])])


if __name__ == "__main__":
    main()
