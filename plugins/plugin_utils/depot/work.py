"""Reading the depot, and what the nodes take from it. Anything missing is refused before a node is changed."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TypedDict, cast

from ...module_utils.base.system import NodeError, read_record
from ...module_utils.depot.gathering import INDEX, SOFTWARE
from ...module_utils.discovery import Facts
from ...module_utils.hardware.machine import System
from ...module_utils.models.hub_download import DESCRIPTIONS
from ...module_utils.models.intake import MANIFEST, S3, Manifest
from ...module_utils.software.image_store import RESERVED_BYTES
from ..base.problems import Problems, refusal
from ..serving.fetches import EngineFetch, Fetch
from ..settings.cluster import Cluster
from .contents import folder_of

SETTING = "rackrail_depot"
GATHER_AGAIN = "Run `rackrail gather` with this inventory on the connected machine, and bring all of the folder here."


@dataclass(frozen=True)
class Depot:
    """It lists only the images and models whose files are all there. `models` has the manifest in each folder."""

    folder: Path
    system: System
    sha256: str
    images: dict[str, str]
    image_sizes: dict[str, int]
    models: dict[str, Manifest]


def read_depot(folder: Path) -> Depot:
    try:
        index = read_record(folder / INDEX)
        manifests = folder.glob(f"models/**/{MANIFEST}")
        models = {path.parent: cast("Manifest", read_record(path) or {}) for path in manifests}
        if not (index and index["software"] and (folder / SOFTWARE).exists()):
            raise refusal(f"{folder} lacks {INDEX} or {SOFTWARE}", GATHER_AGAIN, SETTING)
        images = {image: folder / name for image, name in index["images"].items() if (folder / name).exists()}
        return Depot(
            folder,
            index["software"]["system"],
            index["software"]["sha256"],
            {image: str(path) for image, path in images.items()},
            {image: path.stat().st_size for image, path in images.items()},
            {
                str(path.relative_to(folder)): manifest
                for path, manifest in models.items()
                if _is_whole(path, manifest["files"])
            },
        )
    except (NodeError, OSError, KeyError) as error:
        raise refusal(f"{folder} cannot be read ({error})", GATHER_AGAIN, SETTING) from error


def _is_whole(folder: Path, sizes: dict[str, int]) -> bool:
    return all((folder / name).is_file() and (folder / name).stat().st_size == size for name, size in sizes.items())


class DepotModel(TypedDict):
    """A `folder` on the controller, the files that describe the model, and the `rest`."""

    folder: str
    descriptions: list[str]
    rest: list[str]


class DepotWork(TypedDict):
    """`image_room` has the bytes that a node must have free to take each image's archive."""

    software: dict[str, str]
    images: Mapping[str, str]
    image_room: dict[str, int]
    models: dict[str, DepotModel]


def depot_work(
    depot: Depot, cluster: Cluster, facts: Mapping[str, Facts], fetches: Sequence[Fetch], images: Iterable[str]
) -> DepotWork:
    """`images` are those that the components will pull."""
    problems, models = Problems(), {}
    for host, found in facts.items():
        system = found["host"]["machine"]["system"]
        if (system["id"], system["version"]) != (depot.system["id"], depot.system["version"]):
            what = f"it was gathered on {depot.system['name']}, and the node runs {system['name']}"
            problems.add(what, "Gather it on a machine with the nodes' system.", SETTING, host)
    engines = (fetch.service.engine for fetch in fetches if isinstance(fetch, EngineFetch) and fetch.downloads)
    for image in (*(engine.image for engine in engines if not engine.file), *images):
        if image and image not in depot.images:
            problems.add(f"it lacks the image {image}", GATHER_AGAIN, SETTING)
    folders = {path: folder_of(source) for name in cluster.services for path, source in cluster.models(name).items()}
    for path in dict.fromkeys(fetch.name for fetch in fetches if fetch.kind == "model" and fetch.downloads):
        begun = {found["models"][path]["commit"] for found in facts.values() if path in found["models"]}
        with problems.collect(SETTING):
            models[path] = _model_files(depot, folders[path], path, begun - {None})
    problems.raise_any()
    software = {"archive": str(depot.folder / SOFTWARE), "sha256": depot.sha256}
    room = {image: size + RESERVED_BYTES for image, size in depot.image_sizes.items()}
    return {"software": software, "images": depot.images, "image_room": room, "models": models}


def _model_files(depot: Depot, folder: str, path: str, begun: set[str | None]) -> DepotModel:
    """The manifest is first, so that a copy which is cut off shows what it lacks."""
    if not (manifest := depot.models.get(folder)):
        raise refusal(f"it lacks {folder}, or a part of that", GATHER_AGAIN)
    if others := begun - {manifest["commit"]}:
        what = f"it has commit {manifest['commit']} of {manifest['id']}, and a node has {others.pop()} in {path}"
        fix = (
            "Give each version a folder of its own in S3"
            if manifest["id"].startswith(S3)
            else "Set the service's `revision`"
        )
        raise refusal(what, f"{fix}, and gather again.")
    if "$" in path:
        raise refusal(f"Ansible would expand the $ in {path}", "Choose a rackrail_storage_path without one.")
    return {
        "folder": str(depot.folder / folder),
        "descriptions": [MANIFEST, *(name for name in manifest["files"] if name in DESCRIPTIONS)],
        "rest": [name for name in manifest["files"] if name not in DESCRIPTIONS],
    }
