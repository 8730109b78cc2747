"""`rackrail submit` and `rackrail jobs`."""

import re
import sys
import time
from pathlib import Path
from typing import Annotated

import typer

from rackrail.cli import render
from rackrail.cli.options import ExtraVars, Inventory, Json, RayCluster, VaultFile, cluster_of, print_json
from rackrail.errors import InputError
from rackrail.jobs.ray_jobs import RayJobs

app = typer.Typer(help="List, follow and cancel a Ray cluster's jobs.", no_args_is_help=True)
JobId = Annotated[str, typer.Argument(metavar="ID")]


def submit(
    inventory: Inventory,
    command: Annotated[list[str], typer.Argument(help="The program and its arguments. No shell reads them.")],
    working_dir: Annotated[
        Path | None, typer.Option("--working-dir", "-w", help="A folder to send along, and run in.")
    ] = None,
    requirements: Annotated[
        Path | None, typer.Option("--requirements", "-r", help="A file of packages for pip.")
    ] = None,
    env: Annotated[list[str] | None, typer.Option(metavar="NAME=VALUE", help="A variable. Not for secrets.")] = None,
    job_id: Annotated[str | None, typer.Option("--id", help="By default, Ray makes one up.")] = None,
    detach: Annotated[bool, typer.Option("--detach", "-d", help="Print the job's id, and do not wait.")] = False,
    cluster: RayCluster = None,
    extra_vars: ExtraVars = None,
    vault_file: VaultFile = None,
    as_json: Json = False,
) -> None:
    """Run a program on a Ray cluster, print its output, and end with its exit status."""
    packages, variables = read_requirements(requirements) if requirements else [], _variables(env or [])
    with cluster_of(inventory, extra_vars, vault_file).jobs(cluster) as jobs:
        started = jobs.submit(command, working_dir=working_dir, requirements=packages, env=variables, job_id=job_id)
        if detach:
            print_json(jobs.get(started)) if as_json else print(started)
        else:
            print(f"The job is {started}.", file=sys.stderr)
            _follow(jobs, started, as_json=as_json)


@app.command("list")
def list_jobs(
    inventory: Inventory,
    cluster: RayCluster = None,
    extra_vars: ExtraVars = None,
    vault_file: VaultFile = None,
    as_json: Json = False,
) -> None:
    """Show the jobs since the cluster last started."""
    with cluster_of(inventory, extra_vars, vault_file).jobs(cluster) as jobs:
        found = jobs.all()
    if as_json:
        print_json({"jobs": found})
        return
    rows = [
        [
            job["id"],
            job["state"],
            time.strftime("%b %d %H:%M", time.localtime(job["started"])),
            " ".join(job["command"].split()),
        ]
        for job in found
    ]
    render.table(render.new_console(), [["Job", "State", "Started", "Command"], *rows])


@app.command()
def logs(
    inventory: Inventory,
    job_id: JobId,
    cluster: RayCluster = None,
    extra_vars: ExtraVars = None,
    vault_file: VaultFile = None,
    as_json: Json = False,
) -> None:
    """Print a job's output from its start to its end, and end with its exit status."""
    with cluster_of(inventory, extra_vars, vault_file).jobs(cluster) as jobs:
        _follow(jobs, job_id, as_json=as_json)


@app.command()
def cancel(
    inventory: Inventory,
    job_id: JobId,
    cluster: RayCluster = None,
    extra_vars: ExtraVars = None,
    vault_file: VaultFile = None,
    as_json: Json = False,
) -> None:
    """Stop a job, and wait until it has ended."""
    with cluster_of(inventory, extra_vars, vault_file).jobs(cluster) as jobs:
        job = jobs.cancel(job_id)
    print_json(job) if as_json else print(f"{job['id']} has {job['state']}.")


def _follow(jobs: RayJobs, job_id: str, *, as_json: bool) -> None:
    try:
        for piece in jobs.logs(job_id):
            print(piece, end="", file=sys.stderr if as_json else sys.stdout, flush=True)
    except KeyboardInterrupt:
        print(f"\nThe job goes on. `rackrail jobs logs {job_id}` follows it, and `cancel` stops it.", file=sys.stderr)
        raise typer.Exit(130) from None
    job = jobs.get(job_id)
    if as_json:
        print_json(job)
    if job["state"] != "succeeded":
        print(f"{job_id} has {job['state']}{': ' * bool(job['message'])}{job['message']}", file=sys.stderr)
        status = job["exit_status"] or 1
        # As a shell reports a signal.
        raise typer.Exit(status if status > 0 else 128 - status)


def read_requirements(file: Path) -> list[str]:
    try:
        text = file.read_text("utf-8-sig").replace("\\\n", " ")
    except (OSError, UnicodeError) as error:
        raise InputError(f"Cannot read the requirements ({error}). Name a text file for pip.") from error
    return [line for raw in text.splitlines() if (line := re.sub(r"(^|\s)#.*", "", raw).strip())]


def _variables(pairs: list[str]) -> dict[str, str]:
    for pair in (pair for pair in pairs if not re.match(r"[A-Za-z_]\w*=", pair, re.ASCII)):
        raise InputError(f"{pair!r} is not a variable and its value. Write it as --env NAME=VALUE.")
    return dict(pair.split("=", 1) for pair in pairs)
