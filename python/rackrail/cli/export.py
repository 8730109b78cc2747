"""`rackrail export`."""

from pathlib import Path
from typing import Annotated

import typer

from rackrail.cli import render
from rackrail.cli.options import ExtraVars, Inventory, Json, Offline, Services, VaultFile, print_json, watched_cluster


def export(
    inventory: Inventory,
    folder: Annotated[Path, typer.Option("--output", "-o", help="The folder to write to.")] = Path("export"),
    services: Services = None,
    kind: Annotated[
        str, typer.Option("--format", "-f", help="scripts, kubernetes, skypilot or monitoring.")
    ] = "scripts",
    offline: Offline = False,
    force: Annotated[bool, typer.Option("--force", help="Overwrite files that differ.")] = False,
    rdma_resource: Annotated[str | None, typer.Option(help="Kubernetes: RDMA's resource, such as rdma/hca.")] = None,
    max_replicas: Annotated[int | None, typer.Option(help="SkyPilot: by default, twice `replicas`.")] = None,
    target_qps: Annotated[float | None, typer.Option(help="SkyPilot: requests a second for one replica.")] = None,
    extra_vars: ExtraVars = None,
    vault_file: VaultFile = None,
    as_json: Json = False,
) -> None:
    """Write the planned services as shell scripts, a Kubernetes manifest or a SkyPilot file. Changes no node."""
    with watched_cluster(inventory, extra_vars, vault_file) as cluster:
        result = cluster.export(
            folder,
            *services or (),
            format=kind,
            offline=offline,
            force=force,
            rdma_resource=rdma_resource,
            max_replicas=max_replicas,
            target_qps=target_qps,
        )
    if as_json:
        print_json(result)
    else:
        print(*result["files"], sep="\n")
        render.notices(render.new_console(), result["notices"])
