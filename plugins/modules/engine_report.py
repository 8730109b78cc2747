#!/usr/bin/python
# Copyright: Rackrail contributors
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: engine_report
short_description: "Internal: Ask an engine for its versions and flags"
description:
  - Runs the engine's own argument parser once for each build, and keeps the answer on the node for the planner.
  - Fails if vLLM cannot be imported on this node.
  - It returns C(versions), unless check mode finds an engine that has not been asked.
author: Rackrail contributors (!UNKNOWN)
extends_documentation_fragment: [rackrail.vllm.attributes, rackrail.vllm.internal]
options:
  image:
    description: An image that is on the node. Give this or O(venv).
    type: str
  venv:
    description: The folder of a virtual environment.
    type: str
  package:
    description: What the engine must have.
    type: str
    choices: [vllm, ray]
    default: vllm
  container_options:
    description: Options of C(docker run). vLLM must see the GPUs to build its parser.
    type: list
    elements: str
    default: [--rm]
"""

EXAMPLES = "# fmt: text (for an example, see roles/engine/tasks/main.yml)"


from ..module_utils.base.changes import Changes, Params, Result, run_module
from ..module_utils.base.system import NodeError
from ..module_utils.engine import builds

VERSIONS = ("vllm", "ray", "python", "runtime")


def report(params: Params, changes: Changes) -> Result:
    image, venv = params["image"], params["venv"]
    engine = builds.read_image(image) if image else builds.read_venv(venv)
    if engine is None and changes.check_mode:
        changes.changed = True
        return {}
    if engine is None and image:
        raise NodeError(
            f"There is no image {image} on this node. If it comes from a file, give the name that the file has."
        )
    if engine is None:
        raise NodeError(f"There is no working venv in {venv}. If it is not shared, set rackrail_storage_shared: false.")
    in_container = ["docker", "run", "--interactive", *params["container_options"], "--entrypoint=python3", image]
    found = builds.ask(changes, engine, in_container if image else [f"{venv}/bin/python"], params["package"])
    return {"versions": {name: value for name, value in found.items() if name in VERSIONS}} if found else {}


def main() -> None:
    options = {
        "image": {"type": "str"},
        "venv": {"type": "str"},
        "package": {"type": "str", "default": "vllm", "choices": ["vllm", "ray"]},
        "container_options": {"type": "list", "elements": "str", "default": ["--rm"]},
    }
    run_module(options, report, required_one_of=[("image", "venv")], mutually_exclusive=[("image", "venv")])


if __name__ == "__main__":
    main()
