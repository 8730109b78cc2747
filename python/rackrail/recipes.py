"""Listing and showing recipes: Rackrail's own, and those in a checkout of vLLM's catalogue."""

import os
from typing import Any, NotRequired, TypedDict

from ansible_collections.rackrail.vllm.plugins.plugin_utils.base.problems import Refusal, refusal
from ansible_collections.rackrail.vllm.plugins.plugin_utils.base.typed_paths import expanded
from ansible_collections.rackrail.vllm.plugins.plugin_utils.catalogue import checkout
from ansible_collections.rackrail.vllm.plugins.plugin_utils.catalogue.defaults import Given, defaults_of
from ansible_collections.rackrail.vllm.plugins.plugin_utils.catalogue.hardware import named_hardware
from ansible_collections.rackrail.vllm.plugins.plugin_utils.catalogue.lookup import find_recipe, name_of
from ansible_collections.rackrail.vllm.plugins.plugin_utils.catalogue.selection import models_of, read_wanted
from ansible_collections.rackrail.vllm.plugins.plugin_utils.catalogue.strategies import offered_strategies
from ansible_collections.rackrail.vllm.plugins.plugin_utils.hardware.gpus import named_gpu
from ansible_collections.rackrail.vllm.plugins.plugin_utils.settings.recipes import OwnRecipe, own_recipe, recipe_names
from rackrail.errors import InputError

Folder = str | os.PathLike[str]


class Recipe(TypedDict):
    """`gpus` are those that ours were written for, or that the catalogue marks as verified.

    `variants` has the model of each, and `features` the modes of each. `service` has the keys that it gives a service.
    """

    name: str
    source: str
    model: str
    gpus: list[str]
    description: NotRequired[str]
    tasks: NotRequired[list[str]]
    variants: NotRequired[dict[str, str]]
    strategies: NotRequired[list[str]]
    features: NotRequired[dict[str, list[str]]]
    presets: NotRequired[list[str]]
    service: NotRequired[dict[str, Any]]
    nodes: NotRequired[int]
    notices: NotRequired[list[str]]


class Recipes(TypedDict):
    """`notices` names the files that could not be read."""

    recipes: list[Recipe]
    notices: list[str]


def list_recipes(catalogue: Folder | None = None) -> Recipes:
    """Ours, then those in the folder `catalogue`."""
    found = Recipes(recipes=[_own(name) for name in recipe_names()], notices=[])
    try:
        files = checkout.recipe_files(expanded(catalogue)) if catalogue else {}
    except Refusal as refused:
        raise InputError(str(refused)) from None
    for file in files.values():
        try:
            found["recipes"].append(_catalogued(checkout.read_recipe(file)))
        except Refusal as refused:
            found["notices"].append(str(refused))
    return found


def show_recipe(name: str, catalogue: Folder | None = None, *, gpu: str | None = None, **choices: Any) -> Recipe:
    """One of the catalogue's has its `service` only for a `gpu`. `choices` are the keys of a service's `recipe`."""
    try:
        wanted = read_wanted({"name": name, **choices})
        folder = expanded(catalogue) if catalogue else None
        if not wanted.is_in_catalogue:
            own = own_recipe(name, checkout.recipe_files(folder) if folder and name not in recipe_names() else ())
            return {**_own(name), "service": own.keys, "nodes": own.nodes, "notices": _other_gpus(own, gpu)}
        if not folder:
            raise refusal("a name with / is in vLLM's catalogue, but --catalogue is not given", checkout.HOW_TO_GET)
        recipe = find_recipe(folder, name, recipe_names())
        if not gpu and any(choices.values()):
            raise refusal("what these choices give depends on the GPU", "Add --gpu.")
        if not gpu:
            return _catalogued(recipe)
        made = defaults_of(recipe, wanted, named_hardware(gpu), Given())
        return {**_catalogued(recipe), "service": made.keys, "nodes": made.nodes, "notices": made.notices}
    except Refusal as refused:
        raise InputError(str(refused)) from None


def _own(name: str) -> Recipe:
    recipe = own_recipe(name)
    return {"name": name, "source": "rackrail", "model": recipe.keys["model"], "gpus": recipe.gpus}


def _other_gpus(recipe: OwnRecipe, gpu: str | None) -> list[str]:
    if not gpu or (name := named_gpu(gpu).name) in recipe.gpus:
        return []
    return [
        f"This recipe was written for {', '.join(recipe.gpus)}, not {name}. Give the service an `engine` for that GPU."
    ]


def _catalogued(recipe: checkout.Block) -> Recipe:
    meta = recipe.block("meta")
    return {
        "name": name_of(recipe),
        "source": "catalogue",
        "model": models_of(recipe)["default"],
        "gpus": [gpu.upper() for gpu, mark in meta.block("hardware").fields.items() if mark == "verified"],
        "description": meta.text("description"),
        "tasks": meta.words("tasks"),
        "variants": models_of(recipe),
        "strategies": offered_strategies(recipe),
        "features": {key: list(feature.blocks("modes")) for key, feature in recipe.blocks("features").items()},
        "presets": list(recipe.blocks("presets")),
    }
