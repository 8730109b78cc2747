"""How a file that is downloaded or copied enters a model's folder: only once it has the hash that it should have.

So whatever differs from the hub later on was changed on purpose, and makes a new release.
"""

from __future__ import annotations

import hashlib
import json
import sys
import threading
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from ..base.system import NodeError, read_record
from .hashes import Hashes, Meter, in_parallel, read_file, signature_of

MANIFEST = ".rackrail-model.json"
INCOMING = ".cache/incoming"
_DEPOT_FIX = "Delete that file in the depot, run `rackrail gather` again, and bring the file here."


def expected_of(manifest: Mapping[str, Any], name: str) -> dict[str, Any]:
    """The size, with `sha256` for a file in Git LFS and `git_sha1` for any other. An older manifest has no hashes."""
    return {"size": manifest["files"][name], **manifest.get("hashes", {}).get(name, {})}


def admit(hashes: Hashes, name: str, expected: Mapping[str, Any], meter: Meter, source: str, fix: str) -> None:
    """Move a file from INCOMING into its place. One that is wrong is deleted there, so that it is fetched again."""
    arrived, place = hashes.root / INCOMING / name, hashes.root / name
    blob = [hashlib.sha1(b"blob %d\0" % expected["size"], usedforsecurity=False)] if "git_sha1" in expected else []
    entry = read_file(arrived, meter, blob)
    found = {"size": entry["signature"][0], "sha256": entry["sha256"], "git_sha1": blob and blob[0].hexdigest()}
    for key, wanted in expected.items():
        if found[key] != wanted:
            arrived.unlink()
            raise NodeError(
                f"{name} from {source} is damaged: its {key} is {found[key]}, and should be {wanted}. {fix}"
            )
    if place.exists():
        # Someone has put their own there meanwhile.
        arrived.unlink()
        return
    place.parent.mkdir(parents=True, exist_ok=True)
    arrived.rename(place)
    # A rename sets the ctime.
    hashes.remember({name: {"signature": signature_of(place), "sha256": entry["sha256"]}})


def absent_files(folder: Path) -> list[str]:
    return [name for name in (read_record(folder / MANIFEST) or {}).get("files", ()) if not (folder / name).exists()]


def waiting_files(folder: Path) -> list[str]:
    return [name for name in absent_files(folder) if (folder / INCOMING / name).exists()]


def admit_from_depot(hashes: Hashes, meter: Meter) -> None:
    manifest, names = read_record(hashes.root / MANIFEST) or {}, waiting_files(hashes.root)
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
