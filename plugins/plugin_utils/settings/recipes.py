"""Recipes: a service's defaults, from Rackrail's own data files or from vLLM's catalogue."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import yaml

from ...module_utils.base.names import POOLS
from ..base import parsers
from ..base.problems import Problems, refusal
from ..catalogue.lookup import suggestion
from ..catalogue.selection import is_same_model, read_wanted
from ..engines.vllm.flags import GRAPH_SIZES, read_args

_FOLDER = Path(__file__).parents[1] / "recipes"


@dataclass(frozen=True)
class OwnRecipe:
    """`keys` are a service's. They were written for `nodes` nodes, each with `gpus_per_node` of one of the `gpus`."""

    keys: dict[str, Any]
    gpus: list[str]
    nodes: int = 1
    gpus_per_node: int = 8


def recipe_names() -> list[str]:
    return sorted(path.stem for path in _FOLDER.glob("*.yml"))


def own_recipe(name: str, other_names: Iterable[str] = ()) -> OwnRecipe:
    """`other_names` are recipes from elsewhere, which are suggested too."""
    if name not in recipe_names():
        choice = suggestion(name, [*recipe_names(), *other_names]) or f"Choose from: {', '.join(recipe_names())}."
        raise refusal(
            f"there is no recipe {name!r}", f"{choice} One from vLLM's catalogue is named ORG/NAME.", "recipe"
        )
    keys = parsers.mapping(yaml.safe_load((_FOLDER / f"{name}.yml").read_text()))
    return OwnRecipe(keys, **keys.pop("written_for"))


def over_recipe(given: dict[str, Any]) -> dict[str, Any]:
    """A service's keys, laid over those of one of Rackrail's own recipes."""
    name = read_wanted(given["recipe"]).name
    recipe = own_recipe(name).keys
    if not is_same_model(given.get("model") or recipe["model"], recipe["model"]):
        recipe.pop("model_config", None)
    return over_defaults({**given, "recipe": name}, recipe)


def over_defaults(given: Mapping[str, Any], recipe: Mapping[str, Any]) -> dict[str, Any]:
    """`args`, `env`, `engine`, `engine_profile` and the pools merge key by key; the rest replaces the recipe's."""
    merged = {**recipe, **{key: value for key, value in given.items() if value is not None}}
    problems = Problems()
    with problems.collect("args"):
        overrides, defaults = read_args(given.get("args") or {}), recipe.get("args", {})
        replaced = () if overrides.keys().isdisjoint(GRAPH_SIZES) else GRAPH_SIZES
        merged["args"] = {**{key: value for key, value in defaults.items() if key not in replaced}, **overrides}
    for key in ("env", "engine", "engine_profile"):
        with problems.collect(key):
            overrides, defaults = parsers.mapping(given.get(key) or {}), recipe.get(key, {})
            if overrides and not (key == "engine" and _is_another_engine(overrides, defaults)):
                merged[key] = {**defaults, **overrides}
    for key in (key for key in POOLS if key in recipe):
        with problems.collect(key):
            overrides, defaults = parsers.mapping(given.get(key) or {}), recipe[key]
            args = read_args(overrides.get("args") or {})
            env = parsers.mapping(overrides.get("env") or {})
            merged[key] = (
                defaults | overrides | {"args": defaults.get("args", {}) | args, "env": defaults.get("env", {}) | env}
            )
    problems.raise_any()
    return merged


def _is_another_engine(given: dict[str, Any], of_recipe: dict[str, Any]) -> bool:
    """A recipe's versions and options do not apply to another image or venv."""
    return any(given.get(kind) not in (None, of_recipe.get(kind)) for kind in ("image", "venv"))
