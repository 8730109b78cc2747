#!/usr/bin/python
# Copyright: Rackrail contributors
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: perftest
short_description: Build ib_write_bw from one commit, once
version_added: 0.1.0
description:
  - The program lies under C(/opt/rackrail/perftest), and on no PATH. It needs git and the build's packages.
  - git goes through the proxy that M(rackrail.vllm.proxy) has set.
author: Rackrail contributors (!UNKNOWN)
extends_documentation_fragment: rackrail.vllm.attributes
options:
  repository:
    description: Where git clones from.
    type: str
    required: true
  commit:
    description: All 40 digits.
    type: str
    required: true
  runtime:
    description: In whose memory the program can work. V(auto) takes ROCm or CUDA if the node has its headers.
    type: str
    choices: [auto, rocm, cuda, host]
    default: auto
"""

EXAMPLES = r"""
- name: Build perftest
  rackrail.vllm.perftest:
    repository: https://github.com/ROCm/rdma-perftest.git
    commit: 2465f54898d64f9d347d0f34ae52099c85f536dd
"""

RETURN = r"""
program:
  description: The full path of ib_write_bw.
  returned: success
  type: str
"""


from ..module_utils.base.changes import Changes, Params, Result, run_module
from ..module_utils.software import perftest_build


def build(params: Params, changes: Changes) -> Result:
    runtime = params["runtime"]
    if runtime == "auto":
        runtime = next(iter(perftest_build.read_state()["runtimes"]), "host")
    return {"program": str(perftest_build.build(changes, params["repository"], params["commit"], runtime))}


def main() -> None:
    options = {
        "repository": {"type": "str", "required": True},
        "commit": {"type": "str", "required": True},
        "runtime": {"type": "str", "choices": ["auto", "rocm", "cuda", "host"], "default": "auto"},
    }
    run_module(options, build)


if __name__ == "__main__":
    main()
