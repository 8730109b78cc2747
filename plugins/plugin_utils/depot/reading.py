"""A depot on the controller."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ...module_utils.base.system import NodeError, read_record
from ...module_utils.depot.gathering import INDEX, SOFTWARE
from ...module_utils.hardware.machine import System
from ...module_utils.models.intake import MANIFEST
from ..base.problems import refusal

SETTING = "rackrail_depot"
GATHER_AGAIN = "Run `rackrail gather` with this inventory on the connected machine, and bring all of the folder here."


@dataclass(frozen=True)
class Depot:
    """It lists only the images and models whose files are all there. `models` has the manifest in each folder."""

    folder: Path
    system: System
    sha256: str
    images: dict[str, str]
    models: dict[str, dict[str, Any]]


def read_depot(folder: Path) -> Depot:
    try:
        index = read_record(folder / INDEX)
        models = {path.parent: read_record(path) or {} for path in folder.glob(f"models/*/*/{MANIFEST}")}
        models |= {path.parent: read_record(path) or {} for path in folder.glob(f"models/*/{MANIFEST}")}
        if not (index and index["software"] and (folder / SOFTWARE).exists()):
            raise refusal(f"{folder} lacks {INDEX} or {SOFTWARE}", GATHER_AGAIN, SETTING)
        return Depot(
            folder,
            index["software"]["system"],
            index["software"]["sha256"],
            {image: str(folder / name) for image, name in index["images"].items() if (folder / name).exists()},
            {str(path.relative_to(folder)): own for path, own in models.items() if _is_whole(path, own["files"])},
        )
    except (NodeError, OSError, KeyError) as error:
        raise refusal(f"{folder} cannot be read ({error})", GATHER_AGAIN, SETTING) from error


def _is_whole(folder: Path, sizes: dict[str, int]) -> bool:
    return all((folder / name).is_file() and (folder / name).stat().st_size == size for name, size in sizes.items())
