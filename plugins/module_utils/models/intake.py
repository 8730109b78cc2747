"""How a file that is downloaded or copied enters a model's folder: only once it has the hash that it should have.

So whatever differs from the hub later on was changed on purpose, and makes a new release.
"""

from __future__ import annotations

import hashlib
import json
import sys
import threading
from pathlib import Path
from typing import Literal, TypedDict

from ..base.system import NodeError, read_stored, replacing
from .hashes import FileHash, Hashes, Meter, in_parallel, read_file, signature_of

S3 = "s3://"
MANIFEST = ".rackrail-model.json"
INCOMING = ".cache/incoming"
_DEPOT_FIX = "Delete that file in the depot, run `rackrail gather` again, and bring the file here."


class Sums(TypedDict, total=False):
    """The hub gives `sha256` for a file in Git LFS, and `git_sha1` for any other."""

    sha256: str
    git_sha1: str


class Expected(Sums):
    size: int


# Mistral's repositories have the same weights twice.
WeightSet = Literal["shards", "consolidated", "all"]


class _Optional(TypedDict, total=False):
    """An older manifest has no hashes. `weights` is there if another set was left out. Only S3 has `etags`."""

    etags: dict[str, str]
    hashes: dict[str, Sums]
    weights: WeightSet


class Manifest(_Optional):
    """What the hub lists for one commit of a model, or S3 for a folder. `files` has the sizes."""

    format: int
    id: str
    commit: str
    files: dict[str, int]


def read_manifest(folder: Path) -> Manifest | None:
    return read_stored(folder / MANIFEST, Manifest)


def write_manifest(folder: Path, manifest: Manifest) -> None:
    with replacing(folder / MANIFEST) as draft:
        draft.write_text(json.dumps(manifest, indent=2))


def listed_sizes(folder: Path) -> dict[str, int]:
    manifest = read_manifest(folder)
    return manifest.get("files", {}) if manifest else {}


def sums_of(manifest: Manifest | None, name: str) -> Sums:
    return manifest.get("hashes", {}).get(name, {}) if manifest else {}


def expected_of(manifest: Manifest, name: str) -> Expected:
    return {"size": manifest["files"][name], **sums_of(manifest, name)}


def admit(hashes: Hashes, name: str, expected: Expected, meter: Meter, source: str, fix: str) -> None:
    """Move a file from INCOMING into its place. One that is wrong is deleted there, so that it is fetched again."""
    arrived = hashes.root / INCOMING / name
    blob = [hashlib.sha1(b"blob %d\0" % expected["size"], usedforsecurity=False)] if "git_sha1" in expected else []
    entry = read_file(arrived, meter, blob)
    found = {"size": entry["signature"][0], "sha256": entry["sha256"], "git_sha1": blob and blob[0].hexdigest()}
    for key, wanted in expected.items():
        if found[key] != wanted:
            arrived.unlink()
            raise NodeError(
                f"{name} from {source} is damaged: its {key} is {found[key]}, and should be {wanted}. {fix}"
            )
    put_in_place(hashes, name, arrived, entry)


def put_in_place(hashes: Hashes, name: str, arrived: Path, entry: FileHash) -> None:
    place = hashes.root / name
    if place.exists():
        # Someone has put a file of this name there meanwhile, and theirs is kept.
        arrived.unlink()
        return
    place.parent.mkdir(parents=True, exist_ok=True)
    arrived.rename(place)
    # A rename sets the ctime.
    hashes.remember({name: {"signature": signature_of(place), "sha256": entry["sha256"]}})


def absent_files(folder: Path) -> list[str]:
    return [name for name in listed_sizes(folder) if not (folder / name).exists()]


def waiting_files(folder: Path) -> list[str]:
    return [name for name in absent_files(folder) if (folder / INCOMING / name).exists()]


def admit_from_depot(hashes: Hashes, meter: Meter) -> None:
    if not (manifest := read_manifest(hashes.root)):
        return
    names = waiting_files(hashes.root)
    meter.total += sum(manifest["files"][name] for name in names)
    in_parallel(lambda name: admit(hashes, name, expected_of(manifest, name), meter, "the depot", _DEPOT_FIX), names)


def main(request_file: Path) -> None:
    """A program of its own, which reads whatever is unread and says each second how far it has come."""
    request, meter, finished = json.loads(request_file.read_text()), Meter(), threading.Event()

    def report() -> None:
        while not finished.wait(1):
            request_file.with_suffix(".progress").write_text(str(meter))

    threading.Thread(target=report, daemon=True).start()
    try:
        hashes = Hashes(Path(request["path"]))
        if request["from_depot"]:
            admit_from_depot(hashes, meter)
        else:
            hashes.read(meter)
        hashes.require_saved()
    except (NodeError, OSError) as error:
        request_file.with_suffix(".error").write_text(str(error))
        sys.exit(1)  # pylint: disable=ansible-bad-function
    finally:
        finished.set()
