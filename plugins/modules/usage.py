#!/usr/bin/python
# Copyright: Rackrail contributors
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: usage
short_description: "Internal: Read the usage that the gateway has counted on this host"
description:
  - Also returns the host's record of the gateway, which names all hosts that have any.
author: Rackrail contributors (!UNKNOWN)
extends_documentation_fragment: [rackrail.vllm.attributes.read_only, rackrail.vllm.internal]
options:
  since:
    description: The first day, as in V(2027-01-04).
    type: str
    default: "0001-01-01"
  until:
    description: The last day.
    type: str
    default: "9999-12-31"
"""

EXAMPLES = "# fmt: text (for an example, see playbooks/usage.yml)"

import contextlib
import sqlite3

from ..module_utils.base.changes import Params, Result, run_module
from ..module_utils.base.system import NodeError, read_stored
from ..module_utils.gateway import files, ledger


def report(params: Params, __: object) -> Result:
    record, rows = read_stored(files.RECORD, files.Record), []
    try:
        if (ledger.FOLDER / ledger.FILE).exists():
            with contextlib.closing(ledger.Ledger(ledger.FOLDER)) as opened:
                rows = opened.usage(params["since"], params["until"])
    except sqlite3.Error as error:
        raise NodeError(f"{ledger.FOLDER / ledger.FILE} cannot be read: {error}") from error
    return {"usage": rows, "gateway": record and record["door"]}


def main() -> None:
    run_module(
        {"since": {"type": "str", "default": "0001-01-01"}, "until": {"type": "str", "default": "9999-12-31"}}, report
    )


if __name__ == "__main__":
    main()
