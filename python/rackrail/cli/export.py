"""`rackrail export`."""

from pathlib import Path
from typing import Annotated

import typer

from rackrail.cli import render
from rackrail.cli.options import Offline, Services, Shared, print_json


def export(
    shared: Shared,
    folder: Annotated[Path, typer.Option("--output", "-o", help="The folder to write to.")] = Path("export"),
    services: Services = None,
    kind: Annotated[
        str, typer.Option("--format", "-f", help="What to write: scripts, kubernetes, skypilot, monitoring or litellm.")
    ] = "scripts",
    offline: Offline = False,
    force: Annotated[bool, typer.Option("--force", help="Overwrite existing files that differ.")] = False,
    rdma_resource: Annotated[
        str | None, typer.Option(help="For Kubernetes: the RDMA device plugin's resource, such as rdma/hca.")
    ] = None,
    max_replicas: Annotated[
        int | None, typer.Option(help="For SkyPilot: the most replicas to autoscale to. By default, twice `replicas`.")
    ] = None,
    target_qps: Annotated[
        float | None, typer.Option(help="For SkyPilot: the target requests per second for one replica.")
    ] = None,
) -> None:
    """Export services as shell scripts or for other tools.

    Writes the planned services as shell scripts, or for Kubernetes, SkyPilot or
    LiteLLM. Changes nothing on the nodes.
    """
    with shared.watched_cluster() as cluster:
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
    if shared.as_json:
        print_json(result)
    else:
        print(*result["files"], sep="\n")
        render.notices(render.new_console(), result["notices"])
