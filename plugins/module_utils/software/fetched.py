"""The images that Rackrail has brought to this node. Docker does not say who pulled one."""

from __future__ import annotations

import json
from typing import Any, TypedDict

from ..base import paths
from ..base.changes import Changes
from ..base.system import attempt, is_installed, output, read_record, record_text, replacing


class FetchedImage(TypedDict):
    """`claim` says how someone else has come to use it."""

    name: str
    id: str
    bytes: int
    claim: str | None


def _ledger() -> dict[str, list[str]]:
    """By id, the names under which it was fetched."""
    return dict((read_record(paths.FETCHED) or {}).get("images", {}))


def _inspect(image: str) -> dict[str, Any] | None:
    done = attempt(["docker", "image", "inspect", "--", image], 60)
    return json.loads(done.stdout)[0] if done.returncode == 0 else None


def _names_of(image: dict[str, Any]) -> list[str]:
    return list(image["RepoTags"] or [])


def note(name: str) -> None:
    if image := _inspect(name):
        ledger = _ledger()
        ledger[image["Id"]] = list(dict.fromkeys([*ledger.get(image["Id"], []), name, *_names_of(image)]))
        paths.STATE.mkdir(parents=True, exist_ok=True)
        with replacing(paths.FETCHED) as draft:
            draft.write_text(record_text({"images": ledger}))


def read_images() -> list[FetchedImage]:
    images: list[FetchedImage] = []
    for identity, names in _ledger().items() if is_installed("docker") else ():
        if image := _inspect(identity):
            users = output(["docker", "ps", "--all", f"--filter=ancestor={identity}", "--format={{.Names}}"]).split()
            claims = [f"the container {user} uses it" for user in users]
            claims += [f"someone has tagged it {tag}" for tag in _names_of(image) if tag not in names]
            images.append({"name": names[0], "id": identity, "bytes": image["Size"], "claim": next(iter(claims), None)})
    return images


def remove_image(changes: Changes, identity: str) -> None:
    """Never by force, so Docker still refuses one that has come into use."""
    if image := _inspect(identity):
        changes.run("docker", "image", "rm", "--", *(_names_of(image) or [identity]))
    ledger = {other: names for other, names in _ledger().items() if other != identity}
    changes.write(paths.FETCHED, record_text({"images": ledger}), 0o644)
