"""Checking a model folder: every shard against the index, its own header and the download's manifest."""

from __future__ import annotations

import hashlib
import json
import os
import re
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any, TypedDict

from ..base.system import digest, read_text
from ..storage.mounts import while_answering
from .hub_download import CONFIG_FILES, MODULES_FILE, QUANTIZATION_FILE
from .intake import WeightSet, listed_sizes, read_manifest

_INDEX = "model.safetensors.index.json"
_MAX_HEADER_BYTES = 100_000_000
_LFS_POINTER = b"version https://git-lfs"
_OTHER_WEIGHTS = (".bin", ".pt", ".gguf")
_NUMBERED_SHARD = re.compile(r"(model-)(\d{5})(-of-(\d{5})\.safetensors)")


class ModelState(TypedDict):
    """`missing` is what a download would bring, and `damaged` what it would not mend.

    `config` and `quantization` are the texts of two files. The weights' size is known once a download has begun.
    A model `has_pooling` if Sentence Transformers' list of its modules makes it an embedder.
    """

    missing: list[str]
    damaged: list[str]
    commit: str | None
    fingerprint: str
    linked_folders: dict[str, str]
    config: str | None
    quantization: str | None
    checkpoint_bytes: int | None
    weights: WeightSet | None
    has_pooling: bool


class Damaged(Exception):
    pass


def unread_model() -> ModelState:
    """For a folder that is out of reach."""
    return {
        "missing": ["config.json"],
        "damaged": [],
        "commit": None,
        "fingerprint": "",
        "linked_folders": {},
        "config": None,
        "quantization": None,
        "checkpoint_bytes": None,
        "weights": None,
        "has_pooling": False,
    }


def inspect_model(folder: Path) -> ModelState:
    return while_answering(str(folder), lambda: _inspect(folder))


def _inspect(folder: Path) -> ModelState:
    manifest, sizes = read_manifest(folder), listed_sizes(folder)
    damaged: dict[str, str] = {}
    contents: dict[str, object] = {}

    config = next((name for name in CONFIG_FILES if (folder / name).exists() or name in sizes), CONFIG_FILES[0])
    tensors_of: dict[str, set[str]] = {path.name: set() for path in folder.glob("*.safetensors")}
    indexed: set[str] = set()
    for path in [folder / config, *sorted(folder.glob("*.safetensors.index.json"))]:
        try:
            document = parse_json(path.read_bytes()) if path.exists() else {}
            if path.name == config:
                contents[config] = document
            else:
                for tensor, shard in _weight_map(document).items():
                    tensors_of.setdefault(shard, set()).add(tensor)
                    indexed.update([shard] if path.name == _INDEX else [])
        except Damaged as fault:
            damaged[path.name] = str(fault)

    expected = {config, *tensors_of, *sizes, *([] if indexed else _shard_that_is_lacking(tensors_of))}
    missing = sorted(name for name in expected if not (folder / name).is_file())
    for name in sorted(expected.difference(missing, damaged)):
        try:
            if name in tensors_of:
                contents[name] = _check_shard(folder / name, tensors_of[name])
            size = (folder / name).stat().st_size
            # People replace files on purpose. But these formats have no header to show that one is cut off.
            if name.endswith(_OTHER_WEIGHTS) and size != sizes.get(name, size):
                raise Damaged(f"has {size} bytes, but {sizes[name]} on the hub")
        except Damaged as fault:
            damaged[name] = str(fault)

    if not tensors_of:
        others = {path.name: path.stat().st_size for path in folder.glob("*") if path.suffix in _OTHER_WEIGHTS}
        contents.update(others)
        if not others and not missing:
            missing.append("*.safetensors")
    return {
        "missing": missing,
        "damaged": [f"{folder / name} {fault}" for name, fault in damaged.items()],
        "commit": manifest.get("commit") if manifest else None,
        "fingerprint": digest(contents),
        "linked_folders": _linked_folders(folder),
        "config": None if config in damaged else read_text(folder / config),
        "quantization": read_text(folder / QUANTIZATION_FILE),
        "checkpoint_bytes": None if damaged else _checkpoint_bytes(folder, indexed or {*tensors_of, *sizes}, sizes),
        "weights": manifest.get("weights", "all") if manifest else None,
        "has_pooling": '.Pooling"' in (read_text(folder / MODULES_FILE) or ""),
    }


def _shard_that_is_lacking(names: Collection[str]) -> list[str]:
    """The first one, by the shards' own numbers. An index is the last thing that an upload or a copy brings."""
    shards = [shard for shard in map(_NUMBERED_SHARD.fullmatch, sorted(names)) if shard]
    if not shards or len(shards) >= int(shards[0][4]):
        return []
    every = (f"{shards[0][1]}{number:05}{shards[0][3]}" for number in range(1, len(shards) + 2))
    return [next(name for name in every if name not in names)]


def weight_files(names: Collection[str]) -> list[str]:
    """Mistral's models have the same weights a second time, consolidated."""
    shards = [name for name in names if name.endswith(".safetensors") and "/" not in name]
    return [name for name in shards if not name.startswith("consolidated")] or shards


def _checkpoint_bytes(folder: Path, names: Collection[str], on_the_hub: Mapping[str, int]) -> int | None:
    """The index has a total of its own, but DeepSeek's is twice the truth."""
    shards = [folder / name for name in weight_files(names)]
    sizes = [path.stat().st_size if path.is_file() else on_the_hub.get(path.name) for path in shards]
    return sum(filter(None, sizes)) if sizes and all(sizes) else None


def parse_json(content: bytes) -> dict[str, Any]:
    if content.startswith(_LFS_POINTER):
        raise Damaged("is a Git LFS pointer, not the file itself")
    try:
        document = json.loads(content)
    except (ValueError, RecursionError) as error:
        raise Damaged(f"is cut off or is not JSON ({error})") from error
    if not isinstance(document, dict):
        raise Damaged("is not a JSON object")
    return document


def _weight_map(index: dict[str, Any]) -> dict[str, str]:
    weight_map = index.get("weight_map")
    if not isinstance(weight_map, dict) or not all(isinstance(shard, str) for shard in weight_map.values()):
        raise Damaged("has no usable weight_map")
    return weight_map


def _check_shard(path: Path, indexed_tensors: set[str]) -> str:
    """Return the digest of a sound shard's header."""
    size = path.stat().st_size
    with path.open("rb") as stream:
        start = stream.read(8)
        if _LFS_POINTER.startswith(start) and start + stream.read(len(_LFS_POINTER) - 8) == _LFS_POINTER:
            raise Damaged("is a Git LFS pointer, not the file itself")
        header_size = int.from_bytes(start, "little")
        if len(start) < 8 or header_size > min(size - 8, _MAX_HEADER_BYTES):
            raise Damaged(f"is cut off inside its header, or is not a safetensors file ({size} bytes)")
        header = stream.read(header_size)
    try:
        tensors = {name: entry for name, entry in json.loads(header).items() if name != "__metadata__"}
        promised = 8 + header_size + max((entry["data_offsets"][1] for entry in tensors.values()), default=0)
    except (ValueError, LookupError, TypeError, AttributeError) as error:
        raise Damaged("has a header that cannot be read") from error
    if size != promised:
        raise Damaged(
            f"is {'truncated' if size < promised else 'too long'}: {size} bytes, but its header says {promised}"
        )
    absent = sorted(indexed_tensors.difference(tensors))
    if absent:
        raise Damaged(f"lacks {len(absent)} of the tensors that the index puts in it, such as {absent[0]}")
    return hashlib.sha256(header).hexdigest()


def _linked_folders(folder: Path) -> dict[str, str]:
    """A snapshot in the hub's cache is all links. For each folder in which a container will look, the real one."""
    links = (path for path in folder.glob("*") if path.is_symlink())
    found = {
        os.path.normpath(folder / link.readlink().parent): str((folder / link.readlink().parent).resolve())
        for link in links
    }
    return {target: source for target, source in sorted(found.items()) if target != str(folder)}


def describe_faults(folder: str, state: ModelState, *, from_hub: bool) -> tuple[str, str]:
    """What is wrong with a model that is not whole, and what to do."""
    if state["damaged"]:
        more = f" ({len(state['damaged']) - 1} more files are damaged)" if state["damaged"][1:] else ""
        fix = "Delete the file and run again: only it is downloaded." if from_hub else "Copy the file again."
        return state["damaged"][0] + more, fix
    named, others = state["missing"][:3], state["missing"][3:]
    fault = f"{folder} lacks {', '.join(named)}" + (f" and {len(others)} more" if others else "")
    if from_hub:
        return fault, "If the nodes do not share this folder, set rackrail_storage_shared: false."
    return fault, "Put the whole model in this folder on every node, or give a Hub id as the model."
