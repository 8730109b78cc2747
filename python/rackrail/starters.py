"""The settings of a new inventory for one model on one kind of GPU."""

import re
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import Any

from ansible_collections.rackrail.vllm.plugins.module_utils.contracts.release import GENERATE
from ansible_collections.rackrail.vllm.plugins.plugin_utils.base import parsers
from ansible_collections.rackrail.vllm.plugins.plugin_utils.base.problems import refusal
from ansible_collections.rackrail.vllm.plugins.plugin_utils.catalogue.checkout import Block, recipe_files
from ansible_collections.rackrail.vllm.plugins.plugin_utils.catalogue.defaults import Given, defaults_of
from ansible_collections.rackrail.vllm.plugins.plugin_utils.catalogue.hardware import named_hardware
from ansible_collections.rackrail.vllm.plugins.plugin_utils.catalogue.images import official_engine
from ansible_collections.rackrail.vllm.plugins.plugin_utils.catalogue.lookup import (
    name_of,
    recipe_for_model,
    suggestion,
)
from ansible_collections.rackrail.vllm.plugins.plugin_utils.catalogue.selection import Wanted, is_model
from ansible_collections.rackrail.vllm.plugins.plugin_utils.hardware.gpus import GpuKind, listed_gpus, named_gpu
from ansible_collections.rackrail.vllm.plugins.plugin_utils.settings.recipes import own_recipe, recipe_names
from ansible_collections.rackrail.vllm.plugins.plugin_utils.settings.service import model_name
from rackrail.starter_sizing import sized

_GPUS_PER_NODE = 8


@dataclass(frozen=True)
class Starter:
    """A service, and the nodes that it is for."""

    service: dict[str, Any]
    notices: list[str]
    nodes: int
    gpus_per_node: int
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
    ours = _own_recipe_for(model, kind, nodes, gpus_per_node)
    # With no hosts named, a recipe for several nodes is the last choice: the model may fit on one.
    is_first_choice = ours and (nodes or own_recipe(ours).nodes == 1)
    if catalogue and not is_first_choice and (recipe := recipe_for_model(catalogue, model)):
        return _from_catalogue(recipe, model, kind, nodes, gpus_per_node, catalogue)
    if ours:
        return _from_ours(ours, model, kind, nodes, gpus_per_node)
    return _plain(model, kind, nodes, gpus_per_node or _GPUS_PER_NODE, catalogue)


def _own_recipe_for(model: str, gpu: GpuKind, nodes: int | None, gpus_per_node: int | None) -> str | None:
    """One with a layout is tuned for its nodes. The others run anywhere, given an image for the GPUs."""
    for name in recipe_names():
        recipe = own_recipe(name)
        has_its_size = nodes in (None, recipe.nodes) and gpus_per_node in (None, recipe.gpus_per_node)
        suits_the_nodes = "layout" not in recipe.keys or (gpu.name in recipe.gpus and has_its_size)
        if suits_the_nodes and is_model(model, recipe.keys["model"]):
            return name
    return None


def _from_ours(name: str, model: str, gpu: GpuKind, nodes: int | None, gpus_per_node: int | None) -> Starter:
    recipe, notices = own_recipe(name), [f"It uses Rackrail's recipe {name}."]
    service: dict[str, Any] = {"recipe": name, "model": model}
    if "layout" in recipe.keys:
        return Starter(service, notices, recipe.nodes, recipe.gpus_per_node)
    if gpu.name not in recipe.gpus:
        service["engine"] = official_engine(gpu.vendor)
    gpus_per_node = gpus_per_node or recipe.gpus_per_node
    nodes, of_size, __ = sized(recipe.keys | service, gpu.name, nodes, gpus_per_node)
    return Starter(service, notices + of_size, nodes, gpus_per_node)


def _plain(model: str, gpu: GpuKind, nodes: int | None, gpus_per_node: int, catalogue: Path | None) -> Starter:
    engine = official_engine(gpu.vendor)
    service: dict[str, Any] = {"model": model, "engine": engine}
    where = "No recipe has" if catalogue else "With no --catalogue, no recipe has"
    notices = [f"{where} {model} on these GPUs, so it gets vLLM's defaults, and no tool or reasoning parser."]
    known = {
        *(own_recipe(name).keys["model"] for name in recipe_names()),
        *(recipe_files(catalogue) if catalogue else ()),
    }
    if not any(is_model(model, other) for other in known) and (near := suggestion(model, known)):
        notices[0] += f" {near}"
    if gpu.architecture is None:
        advice = suggestion(gpu.name, listed_gpus()) or f"Check that {engine['image']} is built for it."
        notices.append(f"{gpu.name} is not a GPU that Rackrail lists. {advice}")
    nodes, of_size, task = sized(service, gpu.name, nodes, gpus_per_node)
    if task not in (None, GENERATE):
        # An offline plan has no config to tell it so, and would give the model whole nodes.
        service["task"] = task
    return Starter(service, notices + of_size, nodes, gpus_per_node)


def _from_catalogue(
    recipe: Block, model: str, gpu: GpuKind, nodes: int | None, gpus_per_node: int | None, folder: Path
) -> Starter:
    name, hardware = name_of(recipe), named_hardware(gpu.name, gpus_per_node)
    made = defaults_of(recipe, Wanted(name=name), hardware, Given(nodes, model))
    # Written out, so that neither a pull of the catalogue nor a newer Rackrail changes what runs as root.
    service = {"recipe": {"name": name, "variant": made.variant}, "model": model, "engine": made.keys["engine"]}
    # The recipe's layout is that of one replica, which would leave the other GPUs idle.
    return Starter(service | {"replicas": "auto"}, made.notices, nodes or made.nodes, hardware.gpus, folder)
