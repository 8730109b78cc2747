#!/usr/bin/python
# Copyright: Rackrail contributors
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: release_files
short_description: Record which files are a release's own
description:
  - The release's supervisor starts it on no others. Recording them restarts nothing.
author: Rackrail contributors (!UNKNOWN)
extends_documentation_fragment: rackrail.vllm.attributes
options:
  service:
    description: The replica's name.
    type: str
    required: true
  number:
    description: The release's number.
    type: int
    required: true
  record:
    description: The C(roots), and the SHA-256 of the C(files) in them, from M(rackrail.vllm.plan).
    type: dict
    required: true
"""

EXAMPLES = r"""
- name: Record the files of a release
  rackrail.vllm.release_files:
    service: deepseek
    number: 2
    record: "{{ rackrail_plan.work.services.deepseek.records[inventory_hostname] }}"
"""

from typing import Any

from ..module_utils.base import paths
from ..module_utils.base.changes import Changes, run_module
from ..module_utils.base.names import checked_name
from ..module_utils.base.system import record_text
from ..module_utils.models.release_files import RECORD


def record(params: dict[str, Any], changes: Changes) -> None:
    folder = paths.release_folder(checked_name(params["service"]), params["number"])
    changes.write(folder / RECORD, record_text(params["record"]), 0o600, secret=True)


def main() -> None:
    options = {
        "service": {"type": "str", "required": True},
        "number": {"type": "int", "required": True},
        "record": {"type": "dict", "required": True},
    }
    run_module(options, record)


if __name__ == "__main__":
    main()
