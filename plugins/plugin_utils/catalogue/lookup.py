"""Finding a recipe in the catalogue by its name or by its model, and the names that may have been meant."""

import contextlib
import difflib
from collections.abc import Iterable
from pathlib import Path

from ..base.problems import Refusal, refusal
from .checkout import HUB_ID, Block, read_recipe, recipe_files
from .selection import is_model, models_of, variants_with

_MOST_SUGGESTIONS, _LEAST_LIKENESS, _SHORTEST_PART = 3, 0.8, 3


def find_recipe(checkout: Path, name: str, other_names: Iterable[str] = ()) -> Block:
    """`other_names` are recipes from elsewhere, which are suggested too."""
    if not HUB_ID.fullmatch(name):
        raise refusal(f"{name!r} is not the name of a recipe", "Write it like Qwen/Qwen3-32B.")
    files = recipe_files(checkout)
    if file := _file_named(files, name):
        return read_recipe(file)
    if recipe := recipe_for_model(checkout, name):
        choice = f"{{name: {name_of(recipe)}, variant: {variants_with(recipe, name)[0]}}}"
        raise refusal(f"{name} is a variant of the recipe {name_of(recipe)}", f"Write recipe: {choice}.")
    fix = suggestion(name, [*files, *other_names]) or "`rackrail recipes` lists those that it has."
    raise refusal(f"the catalogue in {checkout} has no recipe {name}", fix)


def name_of(recipe: Block) -> str:
    return f"{recipe.file.parent.name}/{recipe.file.stem}"


def recipe_for_model(checkout: Path, model: str) -> Block | None:
    """The recipe of that name comes first, then one whose default it is. Other recipes' damaged files are skipped."""
    files, found = recipe_files(checkout), list[Block]()
    if (file := _file_named(files, model)) and _has_model(recipe := read_recipe(file), model):
        return recipe
    for file in files.values():
        with contextlib.suppress(Refusal):
            if _has_model(recipe := read_recipe(file), model):
                found.append(recipe)
    return min(found, key=lambda recipe: "default" not in variants_with(recipe, model), default=None)


def _has_model(recipe: Block, model: str) -> bool:
    return any(is_model(model, other) for other in models_of(recipe).values())


def _file_named(files: dict[str, Path], name: str) -> Path | None:
    """Some folders differ from the Hub's organisation in their case."""
    return files.get(name) or next((file for known, file in files.items() if known.lower() == name.lower()), None)


def suggestion(typed: str, names: Iterable[str]) -> str | None:
    """People leave out the organisation, or the end of a name, more often than they mistype it."""
    word = _without_organisation(typed)
    likeness = {name: difflib.SequenceMatcher(None, word, _without_organisation(name)).ratio() for name in names}
    ranked = sorted(likeness, key=lambda name: (-likeness[name], name))
    near = (
        [name for name in ranked if likeness[name] == 1]
        or [name for name in ranked if len(word) >= _SHORTEST_PART and word in name.lower()]
        or [name for name in ranked if likeness[name] >= _LEAST_LIKENESS]
    )
    if not near:
        return None
    *first, last = near[:_MOST_SUGGESTIONS]
    return f"Did you mean {', '.join(first)} or {last}?" if first else f"Did you mean {last}?"


def _without_organisation(name: str) -> str:
    return name.rpartition("/")[2].lower()
