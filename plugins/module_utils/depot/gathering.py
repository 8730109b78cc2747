"""Filling a depot, on a connected machine. Each part is recorded in the index only once it is whole."""

from __future__ import annotations

import re
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import TypedDict

from ..base.changes import Changes
from ..base.system import NodeError, attempt, digest, read_stored, record_text, replacing
from ..hardware.machine import System, read_system
from ..software import depot_cache, proxy
from ..software.images import Login, logged_in
from . import debs

INDEX, SOFTWARE = "depot.json", "software.tar"
_SECONDS = 6 * 3600


class Venv(TypedDict):
    python: str
    requirements: list[str]


class Software(TypedDict):
    orders: list[debs.Order]
    venvs: list[Venv]
    perftest: str | None


class GatheredSoftware(TypedDict):
    """`request` is a digest of what was asked for, and `sha256` that of the archive."""

    request: str
    system: System
    sha256: str


class Index(TypedDict):
    """`images` has each image's file."""

    software: GatheredSoftware | None
    images: dict[str, str]


def gather_software(changes: Changes, folder: Path, software: Software, pip_index: str | None) -> None:
    index, system = _read_index(folder), read_system()
    request = digest([software, system])
    if index["software"] and index["software"].get("request") == request and (folder / SOFTWARE).exists():
        return
    changes.note(str(folder / SOFTWARE), "", "packages and wheels\n")
    if changes.check_mode:
        return
    changes.make_folder(folder)
    # apt's settings cannot hold every path, and /tmp can be too small.
    with tempfile.TemporaryDirectory(dir="/var/tmp", prefix="rackrail-gather-") as name:
        scratch, contents = Path(name), Path(name, "contents")
        scratch.chmod(0o755)  # apt downloads as a user of its own.
        (contents / depot_cache.WHEELS).mkdir(parents=True)
        if software["orders"]:
            debs.download(software["orders"], contents / depot_cache.PACKAGES, scratch)
        for number, venv in enumerate(software["venvs"]):
            _build_wheels(venv, contents / depot_cache.WHEELS, scratch / f"venv{number}", pip_index)
        if source := software["perftest"]:
            _run(contents, ["git", "clone", "--quiet", "--bare", "--", source, depot_cache.PERFTEST], "perftest")
        with replacing(folder / SOFTWARE) as draft:
            _run(folder, ["tar", "--create", f"--file={draft.name}", f"--directory={contents}", "."], SOFTWARE)
            draft.chmod(0o644)
    index["software"] = {"request": request, "system": system, "sha256": depot_cache.sha256_of(folder / SOFTWARE)}
    changes.write(folder / INDEX, record_text(index), 0o644)


def gather_image(changes: Changes, folder: Path, image: str, logins: Sequence[Login]) -> None:
    index, name = _read_index(folder), f"images/{re.sub(r'[^a-zA-Z0-9.]+', '-', image)[-80:]}-{digest(image)[:6]}.tar"
    if image in index["images"] and (folder / name).exists():
        return
    changes.note(str(folder / name), "", f"{image}\n")
    if changes.check_mode:
        return
    changes.make_folder(folder / "images")
    with replacing(folder / name) as draft, logged_in(image, logins) as login:
        draft.unlink(missing_ok=True)
        target = f"docker-archive:{draft.relative_to(folder)}:{image}"
        _run(folder, ["skopeo", "copy", "--quiet", "--retry-times=3", f"docker://{image}", target], image, login)
        draft.chmod(0o644)
    index["images"][image] = name
    changes.write(folder / INDEX, record_text(index), 0o644)


def _read_index(folder: Path) -> Index:
    return read_stored(folder / INDEX, Index) or {"software": None, "images": {}}


def _build_wheels(venv: Venv, wheels: Path, scratch: Path, pip_index: str | None) -> None:
    """Not `pip download`: a source package could not be built on a node, without what its build fetches."""
    what = ", ".join(venv["requirements"])
    _run(wheels, [venv["python"], "-m", "venv", str(scratch)], what)
    wheel = [f"{scratch}/bin/python", "-m", "pip", "wheel", "--no-cache-dir", "--", *venv["requirements"]]
    _run(wheels, wheel, what, {"PIP_INDEX_URL": pip_index} if pip_index else {})


def _run(folder: Path, argv: list[str], what: str, env: dict[str, str] | None = None) -> None:
    env = {**proxy.variables(), "GIT_TERMINAL_PROMPT": "0", **(env or {})}
    done = attempt(["env", "--chdir", str(folder), *argv], _SECONDS, env=env)
    if done.returncode != 0:
        fix = "Check the name, and this machine's network access and free space. Finished downloads are kept."
        raise NodeError(f"{what} cannot be gathered: {done.stderr.strip()[-800:]}\n  {fix}")
