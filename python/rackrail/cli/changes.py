"""The verbs that change what runs, with no change to the inventory."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from rackrail.cli import render
from rackrail.cli.options import (
    ExtraVars,
    Force,
    Inventory,
    Json,
    Limit,
    Services,
    VaultFile,
    changing_cluster,
    print_json,
)

Nodes = Annotated[list[str], typer.Argument(help="Their names in the inventory.")]
Yes = Annotated[bool, typer.Option("--yes", "-y", help="With no name, do not ask first.")]


def rollback(
    inventory: Inventory,
    service: Annotated[str | None, typer.Argument(help="Needed if there are several.")] = None,
    limit: Limit = None,
    force: Force = False,
    extra_vars: ExtraVars = None,
    vault_file: VaultFile = None,
    as_json: Json = False,
) -> None:
    """Put a service's previous release back, and prove that it answers correctly."""
    with changing_cluster(inventory, extra_vars, vault_file) as cluster:
        result = cluster.rollback(service, limit=limit, force=force)
    (print_json if as_json else render.outcome)(result)


def drain(
    inventory: Inventory,
    nodes: Nodes,
    force: Force = False,
    extra_vars: ExtraVars = None,
    vault_file: VaultFile = None,
    as_json: Json = False,
) -> None:
    """Take nodes out for maintenance. Their replicas finish their requests, and stop."""
    with changing_cluster(inventory, extra_vars, vault_file) as cluster:
        result = cluster.drain(*nodes, force=force)
    (print_json if as_json else render.outcome)(result)
    if not as_json:
        print(f"In maintenance until `rackrail resume`: {', '.join(nodes)}.")


def resume(
    inventory: Inventory,
    nodes: Nodes,
    extra_vars: ExtraVars = None,
    vault_file: VaultFile = None,
    as_json: Json = False,
) -> None:
    """Put nodes back after maintenance, and wait until their replicas serve."""
    with changing_cluster(inventory, extra_vars, vault_file) as cluster:
        result = cluster.resume(*nodes)
    (print_json if as_json else render.outcome)(result)
    if not as_json:
        print(f"Back in service: {', '.join(nodes)}.")


def stop(
    inventory: Inventory,
    services: Services = None,
    yes: Yes = False,
    extra_vars: ExtraVars = None,
    vault_file: VaultFile = None,
    as_json: Json = False,
) -> None:
    """Let services finish their requests, and stop them until the next deployment, also across a reboot."""
    _confirm_all("Stop", inventory, is_settled=bool(services) or yes)
    with changing_cluster(inventory, extra_vars, vault_file) as cluster:
        result = cluster.stop(*services or ())
    (print_json if as_json else render.outcome)(result)


def remove(
    inventory: Inventory,
    services: Services = None,
    yes: Yes = False,
    extra_vars: ExtraVars = None,
    vault_file: VaultFile = None,
    as_json: Json = False,
) -> None:
    """Let services finish their requests, and take them off the nodes. Models, engines and rails stay."""
    _confirm_all("Remove", inventory, is_settled=bool(services) or yes)
    with changing_cluster(inventory, extra_vars, vault_file) as cluster:
        result = cluster.remove(*services or ())
    (print_json if as_json else render.outcome)(result)


def _confirm_all(verb: str, inventory: list[Path], *, is_settled: bool) -> None:
    if not is_settled and sys.stdin.isatty():
        typer.confirm(f"{verb} every service of {', '.join(map(str, inventory))}?", abort=True, err=True)
