"""`rackrail lab`."""

from typing import Annotated

import typer

from rackrail import lab
from rackrail.cli.options import Json, print_json
from rackrail.lab.systems import SYSTEMS

app = typer.Typer(
    help="Run a test cluster on this machine.\n\nThe nodes run real vLLM on the CPU. Needs root.", no_args_is_help=True
)


@app.command()
def up(
    nodes: Annotated[int, typer.Option(help="How many nodes a new lab has.")] = 2,
    rails: Annotated[int, typer.Option(help="How many rails (backend networks) a new lab has.")] = 2,
    vm: Annotated[
        bool,
        typer.Option(
            "--vm", help="Use VMs as nodes. They have their own kernels and NFS, but are slow and have no vLLM."
        ),
    ] = False,
    air_gap: Annotated[
        bool, typer.Option("--air-gap", help="Start nodes with no proxy, registry or folder of wheels.")
    ] = False,
    system: Annotated[
        str | None, typer.Option("--os", help=f"The operating system of a new lab: {' or '.join(SYSTEMS)}.")
    ] = None,
    as_json: Json = False,
) -> None:
    """Start fresh lab nodes, and print the path of their inventory.

    A lab that is already running is left unchanged.
    """
    inventory = lab.up(nodes, rails, vm=vm, air_gap=air_gap, system=system)
    if as_json:
        print_json({"inventory": str(inventory)})
    else:
        print(inventory)


@app.command()
def down() -> None:
    """Remove the lab and its nodes' disks.

    Cached builds are kept.
    """
    lab.down()


@app.command()
def crash(nodes: Annotated[list[str], typer.Argument(help="The names of the lab nodes to crash.")]) -> None:
    """Cut the power to lab nodes all at once, and boot them again."""
    lab.crash(*nodes)
