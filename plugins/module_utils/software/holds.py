"""Packages that no upgrade may touch. Other people's holds are never released."""

from __future__ import annotations

import re
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from typing import TypedDict

from ..base import paths
from ..base.changes import Changes
from ..base.marked_block import block_in, with_block
from ..base.system import attempt, read_record, read_text, record_text

# apt does not say who made a hold.
_RECORD = paths.STATE / "holds.json"
_VERSIONLOCK = Path("/etc/dnf/plugins/versionlock.list")
# On apt, the packages that follow the newest kernel. dnf gives up a whole upgrade if only some parts are held.
KERNEL = {
    "apt": ("linux-image-[!0-9]*", "linux-headers-[!0-9]*"),
    "dnf": ("kernel", "kernel-core", "kernel-modules*", "kernel-devel*", "kernel-uki*"),
}


class Holds(TypedDict):
    held: list[str]
    ours: list[str]


def read_holds(manager: str | None) -> Holds:
    if manager == "dnf":
        text = read_text(_VERSIONLOCK) or ""
        return {"held": _locked(text.splitlines()), "ours": _locked(block_in(text))}
    listing = attempt(["dpkg-query", "--show", "--showformat=${db:Status-Want} ${Package}\n"]).stdout
    held = sorted(set(re.findall(r"^hold (\S+)$", listing, re.MULTILINE)))
    return {"held": held, "ours": [name for name in (read_record(_RECORD) or {}).get("packages", []) if name in held]}


def _locked(lines: Sequence[str]) -> list[str]:
    """A lock is NAME-EPOCH:VERSION-RELEASE.*, or in an older form has the epoch first."""
    locks = (re.fullmatch(r"(?:\d+:)?([^#!\s]\S*)-[^-\s]+-[^-\s]+", line.strip()) for line in lines)
    return sorted({lock[1] for lock in locks if lock})


def ours_to_be(holds: Holds, wanted: Collection[str]) -> list[str]:
    return sorted(name for name in wanted if name in holds["ours"] or name not in holds["held"])


def hold_only(
    changes: Changes, manager: str | None, wanted: Collection[str], installed: Mapping[str, Sequence[str]]
) -> None:
    """Hold these packages, and release the rest of Rackrail's."""
    holds = read_holds(manager)
    ours = ours_to_be(holds, [name for name in wanted if name in installed])
    if ours == holds["ours"]:
        return
    if manager == "dnf":
        locks = [f"{name}-{'' if ':' in full else '0:'}{full}.*" for name in ours for full in installed[name]]
        changes.write(_VERSIONLOCK, with_block(_VERSIONLOCK, read_text(_VERSIONLOCK) or "", locks), 0o644)
        return
    if released := sorted(set(holds["ours"]) - set(ours)):
        changes.run("apt-mark", "-o", "DPkg::Lock::Timeout=240", "unhold", *released)
    changes.write(_RECORD, record_text({"packages": ours}), 0o644)
    if ours:
        changes.run("apt-mark", "-o", "DPkg::Lock::Timeout=240", "hold", *ours)
