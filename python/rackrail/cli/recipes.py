"""The verb that lists and shows recipes."""

from typing import Annotated

import typer
import yaml

from rackrail.cli.options import Json, print_json
from rackrail.cli.render import new_console, notices, table
from rackrail.cli.verbs import Catalogue
from rackrail.errors import InputError
from rackrail.recipes import Recipe, list_recipes, show_recipe


def recipes(
    name: Annotated[
        str | None, typer.Argument(help="The recipe to show. Without a name, all recipes are listed.")
    ] = None,
    catalogue: Catalogue = None,
    gpu: Annotated[
        str | None, typer.Option(help="Also show the service settings that the recipe gives on this GPU model.")
    ] = None,
    variant: Annotated[str | None, typer.Option(help="Which of the recipe's checkpoints to use.")] = None,
    strategy: Annotated[str | None, typer.Option(help="Which of the recipe's parallel layouts to use.")] = None,
    preset: Annotated[str | None, typer.Option(help="Which of the recipe's tuned presets to use.")] = None,
    feature: Annotated[
        list[str] | None,
        typer.Option(help="Set one of the recipe's features: NAME, NAME=false or NAME=MODE. Repeat for each feature."),
    ] = None,
    as_json: Json = False,
) -> None:
    """List recipes (ready-made settings for a model), or show one.

    The list has Rackrail's own recipes and, with --catalogue, those of vLLM's
    catalogue.
    """
    if name:
        features = {key: mode or True for key, __, mode in (given.partition("=") for given in feature or ())}
        one = show_recipe(
            name, catalogue, gpu=gpu, variant=variant, strategy=strategy, preset=preset, features=features
        )
        (print_json if as_json else _show)(one)
        return
    if gpu or variant or strategy or preset or feature:
        raise InputError("These options are for one recipe. Give its name, or leave them out.")
    found = list_recipes(catalogue)
    if as_json:
        print_json(found)
        return
    console = new_console()
    rows = [[one["name"], ", ".join(one["gpus"]) or "-"] for one in found["recipes"]]
    table(console, [["Recipe", "Written for, or verified by its authors on"], *rows])
    notices(console, found["notices"])
    if not catalogue:
        print("\nTo list vLLM's recipes too, give --catalogue with the path of a clone of vllm-project/vllm.")


def _show(recipe: Recipe) -> None:
    fields = {key: value for key, value in recipe.items() if value and key != "notices"}
    print(yaml.safe_dump(fields, sort_keys=False, allow_unicode=True, width=120), end="")
    notices(new_console(), recipe.get("notices", []))
    if "service" not in recipe:
        print("\nAdd --gpu to see the service settings that this recipe gives.")
