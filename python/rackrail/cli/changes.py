"""The verbs that change what runs, with no change to the inventory."""

import sys
from typing import Annotated

import typer

from rackrail.cli import render
from rackrail.cli.options import Force, Limit, Service, Services, Shared

Nodes = Annotated[list[str], typer.Argument(help="The nodes' names in the inventory.")]
Yes = Annotated[bool, typer.Option("--yes", "-y", help="Do not ask for confirmation when no service is named.")]


def rollback(shared: Shared, service: Service = None, limit: Limit = None, force: Force = False) -> None:
    """Roll a service back to its previous release.

    Also verifies that the restored release answers correctly.
    """
    with shared.changing_cluster() as cluster:
        result = cluster.rollback(service, limit=limit, force=force)
    shared.show(result, render.outcome)


def drain(shared: Shared, nodes: Nodes, force: Force = False) -> None:
    """Take nodes out of service for maintenance.

    Their replicas finish their requests and then stop.
    """
    with shared.changing_cluster() as cluster:
        result = cluster.drain(*nodes, force=force)
    shared.show(result, render.outcome)
    if not shared.as_json:
        print(f"In maintenance until `rackrail resume`: {', '.join(nodes)}.")


def resume(shared: Shared, nodes: Nodes) -> None:
    """Return nodes to service after maintenance.

    Waits until their replicas are serving.
    """
    with shared.changing_cluster() as cluster:
        result = cluster.resume(*nodes)
    shared.show(result, render.outcome)
    if not shared.as_json:
        print(f"Back in service: {', '.join(nodes)}.")


def stop(shared: Shared, services: Services = None, yes: Yes = False) -> None:
    """Stop services until the next deployment.

    Requests in progress finish first. The services stay stopped even after a
    reboot.
    """
    _confirm_all("Stop", shared, services, yes=yes)
    with shared.changing_cluster() as cluster:
        result = cluster.stop(*services or ())
    shared.show(result, render.outcome)


def remove(shared: Shared, services: Services = None, yes: Yes = False) -> None:
    """Remove services from the nodes.

    Requests in progress finish first. Models, engines and the backend network's
    configuration are kept.
    """
    _confirm_all("Remove", shared, services, yes=yes)
    with shared.changing_cluster() as cluster:
        result = cluster.remove(*services or ())
    shared.show(result, render.outcome)


def _confirm_all(verb: str, shared: Shared, services: list[str] | None, *, yes: bool) -> None:
    if not (services or yes) and sys.stdin.isatty():
        typer.confirm(f"{verb} every service of {', '.join(map(str, shared.sources))}?", abort=True, err=True)
