#!/usr/bin/python
# Copyright: Rackrail contributors
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: nic_firmware
short_description: Flash ConnectX cards
version_added: 0.1.0
description:
  - Checks the image's checksum, and its PSID and version against each card, before it flashes any. Refuses a guest.
  - The firmware runs from the next boot on.
author: Rackrail contributors (!UNKNOWN)
extends_documentation_fragment: rackrail.vllm.attributes
options:
  image:
    description: The firmware.
    type: dict
    required: true
    suboptions:
      source:
        description: An address, or a path on the node, of a C(.bin) or a zip with one.
        type: str
        required: true
      sha256:
        description: The checksum of that file.
        type: str
        required: true
      psid:
        description: The PSID that the image and the cards must have.
        type: str
        required: true
      version:
        description: The version that the image must have.
        type: str
        required: true
      downgrade:
        description: Whether a card with a newer version may be flashed.
        type: bool
        default: false
  cards:
    description: PCI addresses, one for each card.
    type: list
    elements: str
    required: true
"""

EXAMPLES = r"""
- name: Flash a card
  rackrail.vllm.nic_firmware:
    image: {source: /srv/fw.bin, sha256: "{{ checksum }}", psid: MT_0000000838, version: 28.46.3048}
    cards: ["0000:09:00.0"]
"""


from ..module_utils.base.changes import run_module
from ..module_utils.contracts.options import TEXT
from ..module_utils.software.nic_firmware import flash


def main() -> None:
    image = dict.fromkeys(("source", "sha256", "psid", "version"), TEXT)
    image["downgrade"] = {"type": "bool", "default": False}
    options = {
        "image": {"type": "dict", "required": True, "options": image},
        "cards": {"type": "list", "elements": "str", "required": True},
    }
    run_module(options, lambda params, changes: flash(changes, params["image"], params["cards"]))


if __name__ == "__main__":
    main()
