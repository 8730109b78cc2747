"""A depot's software on a node. apt, pip and git are pointed at it for each call, so their own settings stay."""

from __future__ import annotations

import hashlib
from pathlib import Path

from ..base.changes import Changes
from ..base.system import NodeError, attempt, read_record, record_text

FOLDER = Path("/var/cache/rackrail-depot")
ARCHIVE = FOLDER.with_suffix(".tar")
PACKAGES, WHEELS, PERFTEST = "packages", "wheels", "perftest.git"
_RECORD, _APT_CONFIG = FOLDER / "unpacked.json", FOLDER / "apt.conf"
# The signatures were checked when the packages were gathered, and the archive's SHA-256 when it was unpacked.
_APT_SOURCE = f"deb [trusted=yes] file:{FOLDER / PACKAGES} ./\n"
_APT_SETTINGS = f"""\
Dir::Etc::SourceList "{FOLDER}/sources.list";
Dir::Etc::SourceParts "-";
Dir::State::Lists "{FOLDER}/lists";
Dir::Cache::pkgcache "";
Dir::Cache::srcpkgcache "";
"""


def sha256_of(path: Path) -> str:
    summed = hashlib.sha256()
    with path.open("rb") as stream:
        while piece := stream.read(1 << 20):
            summed.update(piece)
    return summed.hexdigest()


def read_sha256() -> str | None:
    record = read_record(_RECORD)
    return record["sha256"] if record else None


def has_packages() -> bool:
    return _APT_CONFIG.exists()


def variables() -> dict[str, str]:
    pip = {"PIP_NO_INDEX": "1", "PIP_FIND_LINKS": str(FOLDER / WHEELS)} if _RECORD.exists() else {}
    return {**pip, **({"APT_CONFIG": str(_APT_CONFIG)} if has_packages() else {})}


def unpack(changes: Changes, sha256: str) -> None:
    if read_sha256() == sha256:
        return
    if changes.check_mode:
        changes.note(str(FOLDER), "", f"the software {sha256[:12]}\n")
        return
    if sha256_of(ARCHIVE) != sha256:
        raise NodeError("The depot's software.tar is damaged. Copy it again from the machine that gathered it.")
    changes.remove(FOLDER)
    changes.make_folder(FOLDER / "lists/partial")
    done = attempt(["tar", "--extract", "--no-same-owner", f"--file={ARCHIVE}", f"--directory={FOLDER}"], 3600)
    if done.returncode != 0:
        raise NodeError(f"The depot cannot be unpacked: {done.stderr.strip()[-500:]}. Make room in {FOLDER.parent}.")
    if (FOLDER / PACKAGES).exists():
        changes.write(FOLDER / "sources.list", _APT_SOURCE, 0o644)
        changes.write(_APT_CONFIG, _APT_SETTINGS, 0o644)
    changes.write(_RECORD, record_text({"sha256": sha256}), 0o644)
