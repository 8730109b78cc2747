"""A model's config.json, as text, in a file or in a folder."""

import functools
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ...module_utils.models.hub_download import QUANTIZATION_FILE
from ...module_utils.models.integrity import Damaged, ModelState, inspect_model, parse_json
from ..base.argv import Flags
from ..base.problems import refusal
from ..engines.vllm.flags import config_overrides

_LARGEST_CONFIG = 50_000_000
_FETCH_AGAIN = "Download it again; in a Git clone, run `git lfs pull`."


class UnknownShape(Exception):
    """Not a mistake: the model may well run. The message completes "The model's shape is unknown: ..."."""


@dataclass(frozen=True)
class ModelConfig:
    """`name` is the model's id or path, and `checkpoint_bytes` the size of its weight files where that is known."""

    name: str
    fields: Mapping[str, Any]
    checkpoint_bytes: int | None = None


def parse_config(
    name: str, text: str | bytes, beside: str | bytes | None = None, size: int | None = None
) -> ModelConfig:
    """`beside` is the file in which NVIDIA's ModelOpt describes its quantisation."""
    fields = _document(name, text)
    if beside and not fields.get("quantization_config"):
        described = _document(f"{QUANTIZATION_FILE} of {name}", beside).get("quantization")
        if isinstance(described, dict):
            fields["quantization_config"] = {"quant_method": "modelopt", **described}
    return ModelConfig(name, fields, size)


def config_on_node(name: str, state: ModelState) -> ModelConfig | None:
    if state["config"] is None:
        return None
    return parse_config(name, state["config"], state["quantization"], state["checkpoint_bytes"])


def read_config(path: Path) -> ModelConfig:
    try:
        file = path / "config.json" if path.is_dir() else path
        beside = file.with_name(QUANTIZATION_FILE)
        if file.stat().st_size > _LARGEST_CONFIG:
            raise refusal(f"{file} is too large for a config.json", "Give the model's folder, or its config.json.")
        if file.name != "config.json":
            return parse_config(str(file), file.read_bytes())
        size = inspect_model(file.parent)["checkpoint_bytes"]
        return parse_config(str(file), file.read_bytes(), beside.read_bytes() if beside.exists() else None, size)
    except OSError as error:
        fix = "Give a config.json, or a folder that has one."
        raise refusal(f"cannot read {error.filename or path}: {error.strerror}", fix) from error


def with_overrides(config: ModelConfig, args: Flags) -> ModelConfig:
    """What --hf-overrides makes of it. The files then no longer tell the model's size, unless only RoPE changes."""
    overrides = functools.reduce(_merged, config_overrides(args))
    same_weights = all("rope" in key or "max_position" in key for key in overrides)
    size = config.checkpoint_bytes if same_weights else None
    return ModelConfig(config.name, _merged(config.fields, overrides), size)


def _merged(under: Mapping[str, Any], over: Mapping[str, Any]) -> dict[str, Any]:
    merged = {**under, **over}
    for key, value in over.items():
        if isinstance(value, Mapping) and isinstance(under.get(key), Mapping):
            merged[key] = _merged(under[key], value)
    return merged


def _document(name: str, text: str | bytes) -> dict[str, Any]:
    try:
        return parse_json(text.encode() if isinstance(text, str) else text)
    except Damaged as fault:
        raise refusal(f"{name} {fault}", _FETCH_AGAIN) from None
