"""Recipes: a service's defaults, as data files."""

from pathlib import Path, PurePosixPath
from typing import Any

import yaml

from ...module_utils.base.names import POOLS
from ..base import parsers
from ..base.problems import Problems, did_you_mean, refusal
from ..engines.vllm.flags import GRAPH_SIZES, read_args

_FOLDER = Path(__file__).parents[1] / "recipes"


def recipe_names() -> list[str]:
    return sorted(path.stem for path in _FOLDER.glob("*.yml"))


def over_recipe(given: dict[str, Any]) -> dict[str, Any]:
    """`args`, `env`, `engine`, `engine_profile` and the pools merge key by key; the rest replaces the recipe's."""
    name = parsers.text(given["recipe"])
    if name not in recipe_names():
        raise refusal(f"there is no recipe {name!r}", did_you_mean(name, recipe_names()), "recipe")
    recipe = parsers.mapping(yaml.safe_load((_FOLDER / f"{name}.yml").read_text()))
    if not _is_same_model(given.get("model") or recipe["model"], recipe["model"]):
        recipe.pop("model_config", None)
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


def _is_same_model(given: Any, of_recipe: str) -> bool:
    """A local copy is known by its folder's name."""
    return PurePosixPath(str(given)).name.lower() == PurePosixPath(of_recipe).name.lower()


def _is_another_engine(given: dict[str, Any], of_recipe: dict[str, Any]) -> bool:
    """A recipe's versions and options do not apply to another image or venv."""
    return any(given.get(kind) not in (None, of_recipe.get(kind)) for kind in ("image", "venv"))
