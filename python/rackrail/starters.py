"""The settings of a new inventory for one model on one kind of GPU."""

import re
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import Any

from ansible_collections.rackrail.vllm.plugins.plugin_utils.base import parsers
from ansible_collections.rackrail.vllm.plugins.plugin_utils.base.problems import refusal
from ansible_collections.rackrail.vllm.plugins.plugin_utils.catalogue.defaults import Given, defaults_of
from ansible_collections.rackrail.vllm.plugins.plugin_utils.catalogue.hardware import named_hardware
from ansible_collections.rackrail.vllm.plugins.plugin_utils.catalogue.images import official_engine
from ansible_collections.rackrail.vllm.plugins.plugin_utils.catalogue.lookup import name_of, recipe_for_model
from ansible_collections.rackrail.vllm.plugins.plugin_utils.catalogue.selection import Wanted, is_model
from ansible_collections.rackrail.vllm.plugins.plugin_utils.hardware.gpus import GpuKind, named_gpu
from ansible_collections.rackrail.vllm.plugins.plugin_utils.settings.recipes import own_recipe, recipe_names
from ansible_collections.rackrail.vllm.plugins.plugin_utils.settings.service import model_name

_GPUS_PER_NODE = 8


@dataclass(frozen=True)
class Starter:
    """A service, and the nodes that it is for."""

    service: dict[str, Any]
    notices: list[str]
    nodes: int = 1
    gpus_per_node: int = _GPUS_PER_NODE
    catalogue: Path | None = None


def service_name(model: str) -> str:
    return re.sub(r"[^a-z0-9]+", "-", PurePosixPath(model).name.lower())[:40].strip("-") or "llm"


def starter_for(model: str, gpu: str, nodes: int | None, gpus_per_node: int | None, catalogue: Path | None) -> Starter:
    """From a recipe of ours that suits these nodes, else from the catalogue, else from no recipe."""
    model, kind = model_name(model), named_gpu(parsers.matching(r"\w[\w .-]*", "a GPU's name", "H200")(gpu))
    if kind.vendor == "cpu":
        raise refusal("no image is chosen for a CPU", "Start from an example, and give the service's `engine`.")
    if gpus_per_node is not None:
        parsers.integer(1, 1024)(gpus_per_node)
    ours = _ours(model, kind, nodes, gpus_per_node)
    # With no hosts named, a recipe for several nodes is the last choice: the model may fit on one.
    if ours and (nodes or ours.nodes == 1):
        return ours
    catalogued = _catalogued(model, kind, nodes, gpus_per_node, catalogue) if catalogue else None
    if found := catalogued or ours:
        return found
    engine = official_engine(kind.vendor)
    where = "No recipe has" if catalogue else "With no --catalogue, no recipe has"
    notices = [f"{where} {model} on these GPUs, so it gets vLLM's defaults, and no tool or reasoning parser."]
    notices.append(f"Its size has not been checked. `rackrail fit {model} --gpu {gpu}` says how many nodes it needs.")
    if kind.architecture is None:
        notices.append(f"{kind.name} is not a GPU that Rackrail lists. See that {engine['image']} is built for it.")
    return Starter({"model": model, "engine": engine}, notices, nodes or 1, gpus_per_node or _GPUS_PER_NODE)


def _ours(model: str, gpu: GpuKind, nodes: int | None, gpus_per_node: int | None) -> Starter | None:
    """One with a layout is tuned for its nodes. The others run anywhere, given an image for the GPUs."""
    for name in recipe_names():
        recipe = own_recipe(name)
        service: dict[str, Any] = {"recipe": name, "model": model}
        is_for_these = nodes in (None, recipe.nodes) and gpus_per_node in (None, recipe.gpus_per_node)
        if not is_model(model, recipe.keys["model"]):
            continue
        if "layout" in recipe.keys and not (gpu.name in recipe.gpus and is_for_these):
            continue
        if gpu.name not in recipe.gpus:
            service["engine"] = official_engine(gpu.vendor)
        notices = [f"It uses Rackrail's recipe {name}."]
        return Starter(service, notices, nodes or recipe.nodes, gpus_per_node or recipe.gpus_per_node)
    return None


def _catalogued(model: str, gpu: GpuKind, nodes: int | None, gpus_per_node: int | None, folder: Path) -> Starter | None:
    if not (recipe := recipe_for_model(folder, model)):
        return None
    name, hardware = name_of(recipe), named_hardware(gpu.name, gpus_per_node)
    made = defaults_of(recipe, Wanted(name=name), hardware, Given(nodes, model))
    # Written out, so that neither a pull of the catalogue nor a newer Rackrail changes what runs as root.
    service = {"recipe": {"name": name, "variant": made.variant}, "model": model, "engine": made.keys["engine"]}
    return Starter(service, made.notices, nodes or made.nodes, hardware.gpus, folder)
