"""Flashing ConnectX cards. `flint -y` burns whatever it is given, so every question is asked here first."""

from __future__ import annotations

import hashlib
import io
import re
import tempfile
import zipfile
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple, TypedDict

from ..base.changes import Changes
from ..base.system import NodeError, attempt, is_installed, output
from ..hardware.machine import read_machine
from . import proxy

_LARGEST_IMAGE = 2**28


class Image(TypedDict):
    source: str
    sha256: str
    psid: str
    version: str
    downgrade: bool


class Firmware(NamedTuple):
    """`version` is what the flash holds, which runs from the next reset on."""

    version: str
    psid: str


def parse_query(text: str) -> Firmware | None:
    fields = dict(re.findall(r"^(FW Version|PSID): +(\S+)", text, re.MULTILINE))
    return Firmware(fields["FW Version"], fields["PSID"]) if len(fields) == 2 else None


def numbers(version: str) -> list[int]:
    return [int(part) for part in re.findall(r"\d+", version)]


def find_tool() -> str | None:
    return next((name for name in ("flint", "mstflint") if is_installed(name)), None)


def read_flashed(cards: Sequence[str]) -> dict[str, str]:
    tool = find_tool()
    answers = {pci: parse_query(attempt([tool, "-d", pci, "query"]).stdout) for pci in cards} if tool else {}
    return {pci: firmware.version for pci, firmware in answers.items() if firmware}


def flash(changes: Changes, image: Image, cards: Sequence[str]) -> None:
    if read_machine()["guest"]:
        raise NodeError("This node is a virtual machine, and its NICs' firmware is the host's. Ask the provider.")
    tool = find_tool()
    if tool is None and changes.check_mode:
        changes.note(", ".join(cards), "", f"{image['version']}\n")
        return
    if tool is None:
        raise NodeError("Neither flint nor mstflint is installed. Install mstflint.")
    on_cards = {pci: _query(tool, "-d", pci) for pci in cards}
    outdated = [pci for pci, found in on_cards.items() if needs_burning(pci, found, image)]
    for pci in outdated:
        changes.note(pci, f"{on_cards[pci].version}\n", f"{image['version']}\n")
    if changes.check_mode or not outdated:
        return
    with tempfile.NamedTemporaryFile(suffix=".bin") as file:
        file.write(_unpacked(image))
        file.flush()
        found = _query(tool, "-i", file.name)
        if found.psid != image["psid"] or numbers(found.version) != numbers(image["version"]):
            raise NodeError(
                f"{image['source']} is {found.version} for PSID {found.psid}, not {image['version']} for "
                f"{image['psid']}. Nothing was flashed. Get the image for this PSID."
            )
        for pci in outdated:
            output([tool, "-d", pci, "-i", file.name, "-y", "burn"], 3600)
            if numbers(_query(tool, "-d", pci).version) != numbers(image["version"]):
                raise NodeError(f"{pci} did not take firmware {image['version']}. See `{tool} -d {pci} query`.")


def needs_burning(pci: str, card: Firmware, image: Image) -> bool:
    if card.psid != image["psid"]:
        raise NodeError(f"{pci} has PSID {card.psid}, not {image['psid']}. Get the image for this PSID.")
    if numbers(card.version) > numbers(image["version"]) and not image["downgrade"]:
        raise NodeError(f"{pci} has firmware {card.version}, newer than {image['version']}. Set downgrade: true.")
    return numbers(card.version) != numbers(image["version"])


def _query(tool: str, option: str, subject: str) -> Firmware:
    found = parse_query(output([tool, option, subject, "query"]))
    if found is None:
        raise NodeError(f"`{tool} {option} {subject} query` shows no version and PSID. Update {tool}.")
    return found


def _unpacked(image: Image) -> bytes:
    """NVIDIA's downloads are a .bin in a zip."""
    source = image["source"]
    content = Path(source).read_bytes() if source.startswith("/") else proxy.download(source, _LARGEST_IMAGE)
    checksum = hashlib.sha256(content).hexdigest()
    if checksum != image["sha256"].lower():
        raise NodeError(f"{source} has the SHA-256 {checksum}, not {image['sha256']}. Nothing was flashed.")
    if not content.startswith(b"PK"):
        return content
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        names = [name for name in archive.namelist() if name.endswith(".bin")]
        if len(names) != 1:
            raise NodeError(f"{source} holds {len(names)} .bin files. Unpack it, and name the one for this PSID.")
        return archive.read(names[0])
