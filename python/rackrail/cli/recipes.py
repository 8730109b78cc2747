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
    name: Annotated[str | None, typer.Argument(help="The recipe to show. Without it, all are listed.")] = None,
    catalogue: Catalogue = None,
    gpu: Annotated[str | None, typer.Option(help="Also show the keys that it gives a service on this GPU.")] = None,
    variant: Annotated[str | None, typer.Option(help="Which of its checkpoints.")] = None,
    strategy: Annotated[str | None, typer.Option(help="Which of its layouts.")] = None,
    preset: Annotated[str | None, typer.Option(help="Which of its tuned settings.")] = None,
    feature: Annotated[list[str] | None, typer.Option(help="NAME, NAME=false or NAME=MODE. Repeatable.")] = None,
    as_json: Json = False,
) -> None:
    """List Rackrail's recipes and those of vLLM's catalogue, or show one."""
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
        print("\nWith --catalogue and the folder of a clone of vllm-project/vllm, vLLM's recipes are listed too.")


def _show(recipe: Recipe) -> None:
    fields = {key: value for key, value in recipe.items() if value and key != "notices"}
    print(yaml.safe_dump(fields, sort_keys=False, allow_unicode=True, width=120), end="")
    notices(new_console(), recipe.get("notices", []))
    if "service" not in recipe:
        print("\nWith --gpu, the keys that it gives a service are shown too.")
