"""The verbs that change what runs, with no change to the inventory."""

import sys
from typing import Annotated

import typer

from rackrail.cli import render
from rackrail.cli.options import Force, Limit, Service, Services, Shared

Nodes = Annotated[list[str], typer.Argument(help="Their names in the inventory.")]
Yes = Annotated[bool, typer.Option("--yes", "-y", help="With no name, do not ask first.")]


def rollback(shared: Shared, service: Service = None, limit: Limit = None, force: Force = False) -> None:
    """Put a service's previous release back, and prove that it answers correctly."""
    with shared.changing_cluster() as cluster:
        result = cluster.rollback(service, limit=limit, force=force)
    shared.show(result, render.outcome)


def drain(shared: Shared, nodes: Nodes, force: Force = False) -> None:
    """Take nodes out for maintenance. Their replicas finish their requests, and stop."""
    with shared.changing_cluster() as cluster:
        result = cluster.drain(*nodes, force=force)
    shared.show(result, render.outcome)
    if not shared.as_json:
        print(f"In maintenance until `rackrail resume`: {', '.join(nodes)}.")


def resume(shared: Shared, nodes: Nodes) -> None:
    """Put nodes back after maintenance, and wait until their replicas serve."""
    with shared.changing_cluster() as cluster:
        result = cluster.resume(*nodes)
    shared.show(result, render.outcome)
    if not shared.as_json:
        print(f"Back in service: {', '.join(nodes)}.")


def stop(shared: Shared, services: Services = None, yes: Yes = False) -> None:
    """Let services finish their requests, and stop them until the next deployment, also across a reboot."""
    _confirm_all("Stop", shared, services, yes=yes)
    with shared.changing_cluster() as cluster:
        result = cluster.stop(*services or ())
    shared.show(result, render.outcome)


def remove(shared: Shared, services: Services = None, yes: Yes = False) -> None:
    """Let services finish their requests, and take them off the nodes. Models, engines and rails stay."""
    _confirm_all("Remove", shared, services, yes=yes)
    with shared.changing_cluster() as cluster:
        result = cluster.remove(*services or ())
    shared.show(result, render.outcome)


def _confirm_all(verb: str, shared: Shared, services: list[str] | None, *, yes: bool) -> None:
    if not (services or yes) and sys.stdin.isatty():
        typer.confirm(f"{verb} every service of {', '.join(map(str, shared.sources))}?", abort=True, err=True)
