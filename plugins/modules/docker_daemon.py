#!/usr/bin/python
# Copyright: Rackrail contributors
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: docker_daemon
short_description: "Internal: Have dockerd run with the proxy, and with what NVIDIA GPUs need"
description:
  - Adds to C(daemon.json) and keeps what is in it. It restarts Docker only if no container runs, and else warns.
author: Rackrail contributors (!UNKNOWN)
extends_documentation_fragment: [rackrail.vllm.attributes, rackrail.vllm.internal]
options:
  nvidia:
    description: Add NVIDIA's runtime, and the cgroup driver with which a daemon-reload takes no GPU away.
    type: bool
    default: false
"""

EXAMPLES = "# fmt: text (for an example, see roles/docker/tasks/main.yml)"

from ..module_utils.base.changes import run_module
from ..module_utils.software.docker_daemon import configure


def main() -> None:
    run_module(
        {"nvidia": {"type": "bool", "default": False}},
        lambda params, changes: configure(changes, nvidia=params["nvidia"]),
    )


if __name__ == "__main__":
    main()
