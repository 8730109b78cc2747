"""Whether a node still has what a stored release runs on: its model, its engine and its mounts."""

from __future__ import annotations

from pathlib import Path
from typing import TypedDict

from ..base.system import read_record
from ..contracts.release import Common
from ..engine.builds import read_docker, read_image, read_venv
from ..engine.screening import without
from ..models.content import differences, in_doubt, summary
from ..models.hashes import Content, read_content
from ..models.integrity import ModelState, inspect_model
from ..models.release_files import read_recorded
from ..storage.mounts import Silent, while_answering


class StoredArtifacts(TypedDict):
    """`engine` is the fingerprint of the image or venv, if it is there. `silence` says why the rest is unknown."""

    silence: str | None
    absent: list[str]
    docker_runs: bool
    engine: str | None
    model: ModelState | None
    contents: dict[str, Content]


def model_folder(spec: Common) -> str | None:
    """A Ray cluster has none."""
    return spec["needs"][0].removesuffix("/.") if spec["model"] else None


def read_artifacts(spec: Common, release_folder: Path) -> StoredArtifacts:
    """No weights are read."""
    found: StoredArtifacts = {
        "silence": None,
        "absent": [],
        "docker_runs": True,
        "engine": None,
        "model": None,
        "contents": {},
    }
    recorded, folder = read_recorded(release_folder), model_folder(spec)
    try:
        found["absent"] = [path for path in spec["needs"] if not while_answering(path, Path(path).exists)]
        if spec["container"]:
            found["docker_runs"] = read_docker()["running"]
            engine = read_image(spec["container"]["image_id"] or "") if found["docker_runs"] else None
        else:
            venv = spec["venv"] or ""
            engine = while_answering(venv, lambda: read_venv(venv))
        found["engine"] = engine["fingerprint"] if engine else None
        if folder:
            found["model"] = inspect_model(Path(folder))
            found["contents"] = {root: inspect_content(root) for root in (recorded["roots"] if recorded else [folder])}
    except Silent as silent:
        found["silence"] = silent.cause
    return found


def inspect_content(root: str) -> Content:
    return while_answering(root, lambda: read_content(Path(root)))


def roots_in_doubt(release_folder: Path) -> list[str]:
    """The roots that must be hashed again to compare them with the release. Empty if a file is known to differ."""
    if not (recorded := read_recorded(release_folder)):
        return []
    found = {root: inspect_content(root)["files"] for root in recorded["roots"]}
    if differences(recorded["files"], {path: sha256 for files in found.values() for path, sha256 in files.items()}):
        return []
    return [root for root, files in found.items() if in_doubt(recorded["files"], files)]


def describe_drift(release_folder: Path) -> str | None:
    """For `status`, which reads no weights. It names no path that came from a vault."""
    drift = _drift(release_folder)
    secrets = (read_record(release_folder / "secrets.json") or {}).get("env", {}) if drift else {}
    paths = (value[value.index("/") :] for value in secrets.values() if value.startswith("/") or "=/" in value)
    return without(drift, paths)


def _drift(release_folder: Path) -> str | None:
    if not (recorded := read_recorded(release_folder)):
        return None
    try:
        found = {path: sha256 for root in recorded["roots"] for path, sha256 in inspect_content(root)["files"].items()}
    except (Silent, OSError) as error:
        return f"its files cannot be seen: {error}"
    if change := summary(differences(recorded["files"], found)):
        return f"{change}, so this release cannot start again. Deploy to make a release of the new files"
    if unread := in_doubt(recorded["files"], found):
        return f"{unread[0]} may have changed. A deployment reads it, and restarts the service only if it has"
    return None
