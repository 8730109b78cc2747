#!/usr/bin/python
# Copyright: Rackrail contributors
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: monitoring
short_description: "Internal: Run a node's exporters, and Prometheus"
description:
  - Each option is as the plan gives it. A part that is left out is removed.
  - Prometheus's data is in C(/var/lib/rackrail/prometheus), which this module never removes.
author: Rackrail contributors (!UNKNOWN)
extends_documentation_fragment: [rackrail.vllm.attributes, rackrail.vllm.internal]
options:
  exporter:
    description: Rackrail's own exporter.
    type: dict
    suboptions:
      port: {description: Its port., type: int, required: true}
      allowed: {description: The networks that may ask., type: list, elements: str, required: true}
      devices: {description: The RDMA devices to report., type: list, elements: str, required: true}
      routes: {description: The addresses whose metrics it passes on at each path., type: dict, required: true}
  gpu_exporter:
    description: The GPU maker's exporter.
    type: dict
    suboptions:
      image: {description: Its image., type: str, required: true}
      options: {description: Options of C(docker run)., type: list, elements: str, required: true}
  prometheus:
    description: Prometheus.
    type: dict
    suboptions:
      image: {description: Its image., type: str, required: true}
      listen: {description: Its address., type: str, required: true}
      port: {description: Its port., type: int, required: true}
      retention_days: {description: How long it keeps samples., type: int, required: true}
      alertmanagers: {description: Where it sends alerts., type: list, elements: str, required: true}
      targets: {description: What it scrapes., type: list, elements: dict, required: true}
      rules: {description: Its alerting rules., type: dict, required: true}
"""

EXAMPLES = "# fmt: text (for an example, see roles/monitoring/tasks/main.yml)"

from typing import cast

from ..module_utils.base.changes import run_module
from ..module_utils.contracts.options import MAPPING, MAPPINGS, NUMBER, TEXT, TEXTS
from ..module_utils.monitoring import rollout
from ..module_utils.monitoring.files import MonitoringSpec


def main() -> None:
    server = {"image": TEXT, "listen": TEXT, "port": NUMBER, "retention_days": NUMBER}
    parts = {
        "exporter": {"port": NUMBER, "allowed": TEXTS, "devices": TEXTS, "routes": MAPPING},
        "gpu_exporter": {"image": TEXT, "options": TEXTS},
        "prometheus": {**server, "alertmanagers": TEXTS, "targets": MAPPINGS, "rules": MAPPING},
    }
    options = {name: {"type": "dict", "options": part} for name, part in parts.items()}
    run_module(options, lambda params, changes: rollout.configure(changes, cast(MonitoringSpec, params)))


if __name__ == "__main__":
    main()
