"""Options that several verbs share."""

import contextlib
import json
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Annotated

import typer

from rackrail.cli.interrupts import state_on_ctrl_c
from rackrail.cli.progress import HostProgress
from rackrail.cluster import Cluster
from rackrail.events import Event

Inventory = Annotated[list[Path], typer.Option("--inventory", "-i", help="An inventory file or folder.")]
ExtraVars = Annotated[list[str] | None, typer.Option("--extra-vars", "-e", help="As for ansible-playbook.")]
VaultFile = Annotated[Path | None, typer.Option("--vault-password-file", help="As for ansible-playbook.")]
Limit = Annotated[str | None, typer.Option("--limit", "-l", help="Only the hosts that match this pattern.")]
Offline = Annotated[bool, typer.Option("--offline", help="Connect to no host: settings stand in for facts.")]
RayCluster = Annotated[str | None, typer.Option("--cluster", help="The Ray cluster. Needed if there are several.")]
ReportFile = Annotated[Path | None, typer.Option("--report", help="Also write one HTML page to this file.")]
Force = Annotated[bool, typer.Option("--force", help="Even if a service is then down.")]
Json = Annotated[bool, typer.Option("--json", help="Write only JSON to standard output.")]
Services = Annotated[list[str] | None, typer.Argument(help="By default, all of the inventory's services.")]


def cluster_of(
    inventory: list[Path],
    extra_vars: list[str] | None,
    vault_file: Path | None,
    on_event: Callable[[Event], None] | None = None,
) -> Cluster:
    options = [f"--extra-vars={variables}" for variables in extra_vars or ()]
    options += [f"--vault-password-file={vault_file}"] if vault_file else []
    return Cluster(inventory, ansible_options=options, on_event=on_event)


@contextlib.contextmanager
def watched_cluster(inventory: list[Path], extra_vars: list[str] | None, vault_file: Path | None) -> Iterator[Cluster]:
    with HostProgress() as progress:
        yield cluster_of(inventory, extra_vars, vault_file, progress.show)


@contextlib.contextmanager
def changing_cluster(inventory: list[Path], extra_vars: list[str] | None, vault_file: Path | None) -> Iterator[Cluster]:
    with (
        state_on_ctrl_c(lambda: cluster_of(inventory, extra_vars, vault_file)),
        HostProgress(with_notices=True) as progress,
    ):
        yield cluster_of(inventory, extra_vars, vault_file, progress.show)


def print_json(result: object) -> None:
    print(json.dumps(result, indent=2))
