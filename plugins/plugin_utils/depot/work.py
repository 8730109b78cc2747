"""What the nodes take from the depot. What it lacks is refused here, before a node has been changed."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import Any

from ...module_utils.depot.gathering import SOFTWARE
from ...module_utils.discovery import Facts
from ...module_utils.models.hub_download import DESCRIPTIONS
from ...module_utils.models.intake import MANIFEST
from ..base.problems import Problems, refusal
from ..settings.cluster import Cluster
from .contents import folder_of
from .reading import GATHER_AGAIN, SETTING, Depot


def depot_work(
    depot: Depot, cluster: Cluster, facts: Mapping[str, Facts], host_work: Mapping[str, Mapping[str, Any]]
) -> dict[str, Any]:
    problems, models = Problems(), {}
    folders = {path: folder_of(own) for name in cluster.services for path, own in cluster.models(name).items()}
    for host, found in facts.items():
        system = found["host"]["machine"]["system"]
        if (system["id"], system["version"]) != (depot.system["id"], depot.system["version"]):
            what = f"it was gathered on {depot.system['name']}, and the node runs {system['name']}"
            problems.add(what, "Gather it on a machine with the nodes' system.", SETTING, host)
        for image in (image for image in _images(host_work[host]) if image not in depot.images):
            problems.add(f"it lacks the image {image}", GATHER_AGAIN, SETTING)
        for path, wanted in host_work[host]["models"].items():
            with problems.collect(SETTING):
                if wanted["download"]:
                    begun = {own["models"][path]["commit"] for own in facts.values() if path in own["models"]}
                    models[path] = _model_files(depot, folders[path], path, begun - {None})
    problems.raise_any()
    software = {"archive": str(depot.folder / SOFTWARE), "sha256": depot.sha256}
    return {"software": software, "images": depot.images, "models": models}


def _images(work: Mapping[str, Any]) -> Iterator[str]:
    engines = (own for own in work["engines"].values() if own["install"])
    for own in (*engines, work.get("webui", {}), *work.get("monitoring", {}).get("images", ())):
        if own.get("image") and not own["file"]:
            yield own["image"]


def _model_files(depot: Depot, folder: str, path: str, begun: set[str | None]) -> dict[str, Any]:
    """The manifest is first, so that a copy which is cut off shows what it lacks."""
    if not (manifest := depot.models.get(folder)):
        raise refusal(f"it lacks {folder}, or a part of that", GATHER_AGAIN)
    if others := begun - {manifest["commit"]}:
        what = f"it has commit {manifest['commit']} of {manifest['id']}, and a node has {others.pop()} in {path}"
        raise refusal(what, "Set the service's `revision`, and gather again.")
    if "$" in path:
        raise refusal(f"Ansible would expand the $ in {path}", "Choose a rackrail_storage_path without one.")
    return {
        "folder": str(depot.folder / folder),
        "descriptions": [MANIFEST, *(name for name in manifest["files"] if name in DESCRIPTIONS)],
        "rest": [name for name in manifest["files"] if name not in DESCRIPTIONS],
    }
