"""The verbs that keep a cluster going: repair, upgrade, restart, history, prune and uninstall."""

import sys
from datetime import datetime
from typing import Annotated

import typer

from rackrail.cli import render, render_upkeep
from rackrail.cli.options import Force, Limit, Services, Shared
from rackrail.errors import InputError

Check = Annotated[bool, typer.Option("--check", help="Show what would be done, without doing it.")]


def repair(
    shared: Shared,
    nodes: Annotated[
        list[str] | None, typer.Argument(help="Also move the replicas off these nodes, whatever their state.")
    ] = None,
    check: Check = False,
) -> None:
    """Move replicas from dead or unhealthy nodes to free GPUs.

    Also returns repaired nodes to service. It is suitable for running from a
    timer.
    """
    with shared.changing_cluster(check=check) as cluster:
        result = cluster.repair(*nodes or (), check=check)
    shared.show(result, lambda outcome: render.outcome(outcome, check=check))


def upgrade(
    shared: Shared,
    reboot: Annotated[bool, typer.Option("--reboot", help="Allow reboots, as rackrail_reboot does.")] = False,
    updates: Annotated[bool, typer.Option(help="Install the OS's security updates, including the kernel's.")] = True,
    check: Check = False,
    limit: Limit = None,
    force: Force = False,
) -> None:
    """Roll out new drivers, firmware and security updates.

    Upgrades the nodes of one replica at a time.
    """
    with shared.changing_cluster(check=check) as cluster:
        result = cluster.upgrade(reboot=reboot, updates=updates, check=check, limit=limit, force=force)
    shared.show(result, render_upkeep.notices)


def restart(shared: Shared, services: Services = None, limit: Limit = None, force: Force = False) -> None:
    """Restart services, one replica at a time.

    Verifies that each replica answers correctly.
    """
    with shared.changing_cluster() as cluster:
        result = cluster.restart(*services or (), limit=limit, force=force)
    shared.show(result, render_upkeep.notices)


def history(
    shared: Shared,
    names: Annotated[
        list[str] | None, typer.Argument(help="Show only the events of these services, replicas or nodes.")
    ] = None,
    since: Annotated[datetime | None, typer.Option(help="Show only events from this local time onwards.")] = None,
) -> None:
    """Show who changed what, and the nodes' hardware findings."""
    with shared.watched_cluster() as cluster:
        result = cluster.history(*names or (), since=since)
    shared.show(result, render_upkeep.history)
    if result["missing"]:
        raise typer.Exit(1)


def prune(
    shared: Shared,
    yes: Annotated[
        bool, typer.Option("--yes", "-y", help="Remove the listed items without asking for confirmation.")
    ] = False,
    model: Annotated[
        list[str] | None,
        typer.Option(help="Allow this model folder to be pruned, although it is on storage that others may use."),
    ] = None,
) -> None:
    """Remove images, models and caches that are no longer needed.

    First lists what Rackrail fetched and no stored release needs, and then
    removes it if you confirm.
    """
    with shared.watched_cluster() as cluster:
        result = cluster.prune(*model or (), remove=yes)
    due = [item for item in result["items"] if not item["kept"]]
    if due and not (yes or shared.as_json) and sys.stdin.isatty():
        render_upkeep.pruned(result)
        typer.confirm(f"Remove {len(due)} of them?", abort=True, err=True)
        with shared.watched_cluster() as cluster:
            result = cluster.prune(*model or (), remove=True, only=due)
    shared.show(result, render_upkeep.pruned)
    if result["missing"].keys() - set(result["drained"]):
        raise typer.Exit(1)


def uninstall(
    shared: Shared,
    yes: Annotated[bool, typer.Option("--yes", "-y", help="Do not ask for confirmation.")] = False,
    models: Annotated[bool, typer.Option("--models", help="Also delete the models that Rackrail fetched.")] = False,
    drivers: Annotated[
        bool, typer.Option("--drivers", help="Also remove the drivers that Rackrail installed.")
    ] = False,
    limit: Limit = None,
) -> None:
    """Remove Rackrail and its services from the nodes.

    Also removes the keys, the backend network's configuration and the firewall
    rules. Drivers and models are kept by default.
    """
    if not yes:
        if not sys.stdin.isatty():
            raise InputError("This removes every service from the nodes. There is no terminal, so confirm with --yes.")
        where = f"{limit} of " * bool(limit) + ", ".join(map(str, shared.sources))
        typer.confirm(f"Remove Rackrail and every service from {where}?", abort=True, err=True)
    with shared.watched_cluster() as cluster:
        result = cluster.uninstall(models=models, drivers=drivers, limit=limit)
    shared.show(result, render.outcome)
