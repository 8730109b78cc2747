# Copyright: Rackrail contributors
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
name: ini_with_bom
short_description: Read an INI inventory that starts with a byte-order mark
description:
  - Some Windows editors start a UTF-8 file with a mark, which P(ansible.builtin.ini#inventory) takes for text.
  - This is that plugin, for such files alone. The C(rackrail) command enables it when it meets one.
author: Rackrail contributors (!UNKNOWN)
"""

EXAMPLES = r"""
# In ansible.cfg, under [inventory]:
# enable_plugins = host_list, script, auto, yaml, rackrail.vllm.ini_with_bom, ini, toml
"""

import codecs
from pathlib import Path

from ansible.plugins.inventory.ini import InventoryModule as Ini


class InventoryModule(Ini):
    NAME = "rackrail.vllm.ini_with_bom"

    def verify_file(self, path: str) -> bool:
        if not (super().verify_file(path) and Path(path).is_file()):
            return False
        with Path(path).open("rb") as file:
            return file.read(3) == codecs.BOM_UTF8

    def _parse(self, lines: list[str]) -> None:
        super()._parse([lines[0].removeprefix("\ufeff"), *lines[1:]])
