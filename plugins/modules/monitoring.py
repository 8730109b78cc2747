#!/usr/bin/python
# Copyright: Rackrail contributors
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: monitoring
short_description: Run a node's exporters, and Prometheus
description:
  - Each option is as the plan gives it. A part that is left out is removed.
  - Prometheus's data is in C(/var/lib/rackrail/prometheus), which this module never removes.
author: Rackrail contributors (!UNKNOWN)
extends_documentation_fragment: rackrail.vllm.attributes
options:
  exporter:
    description: Its C(port), the C(allowed) networks, the RDMA C(devices), and the C(routes) to other metrics.
    type: dict
  gpu_exporter:
    description: The C(image) of the GPU maker's exporter, and its C(options) for C(docker run).
    type: dict
  prometheus:
    description: Its C(image), C(listen), C(port), C(retention_days), C(alertmanagers), C(targets) and C(rules).
    type: dict
"""

EXAMPLES = r"""
- name: Offer the supervisors' state and one RDMA port's counters to one Prometheus
  rackrail.vllm.monitoring:
    exporter: {port: 9470, allowed: [127.0.0.1/32, 10.0.0.9/32], devices: [mlx5_0], routes: {}}
"""

from typing import Any, cast

from ..module_utils.base.changes import Changes, run_module
from ..module_utils.monitoring import rollout
from ..module_utils.monitoring.files import Settings


def configure(params: dict[str, Any], changes: Changes) -> None:
    settings: Settings = cast("Any", params)
    rollout.configure(changes, settings)


def main() -> None:
    run_module({name: {"type": "dict"} for name in ("exporter", "gpu_exporter", "prometheus")}, configure)


if __name__ == "__main__":
    main()
