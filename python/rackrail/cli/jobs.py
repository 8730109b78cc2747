"""`rackrail submit` and `rackrail jobs`."""

import re
import sys
import time
from pathlib import Path
from typing import Annotated

import typer

from rackrail.cli import render
from rackrail.cli.options import INTERRUPTED, RayCluster, Shared, print_json, print_stderr
from rackrail.errors import InputError
from rackrail.jobs.ray_jobs import RayJobs

JobId = Annotated[str, typer.Argument(metavar="ID", help="The job's id.")]


def submit(
    shared: Shared,
    command: Annotated[
        list[str], typer.Argument(help="The program and its arguments. They are not interpreted by a shell.")
    ],
    working_dir: Annotated[
        Path | None, typer.Option("--working-dir", "-w", help="A folder to upload and run the job in.")
    ] = None,
    requirements: Annotated[
        Path | None, typer.Option("--requirements", "-r", help="A pip requirements file for the job.")
    ] = None,
    env: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME=VALUE", help="Set an environment variable for the job. Do not use it for secrets."),
    ] = None,
    job_id: Annotated[str | None, typer.Option("--id", help="The job's id. By default, Ray generates one.")] = None,
    detach: Annotated[
        bool, typer.Option("--detach", "-d", help="Print the job's id, and do not wait for the job to finish.")
    ] = False,
    cluster: RayCluster = None,
) -> None:
    """Run a program on a Ray cluster and print its output.

    Exits with the program's exit status.
    """
    packages, variables = read_requirements(requirements) if requirements else [], _variables(env or [])
    with shared.cluster().jobs(cluster) as jobs:
        started = jobs.submit(command, working_dir=working_dir, requirements=packages, env=variables, job_id=job_id)
        if detach and shared.as_json:
            print_json(jobs.get(started))
        elif detach:
            print(started)
        else:
            print_stderr(f"The job is {started}.")
            _follow(jobs, started, as_json=shared.as_json)


def list_jobs(shared: Shared, cluster: RayCluster = None) -> None:
    """List the jobs submitted since the Ray cluster last started."""
    with shared.cluster().jobs(cluster) as jobs:
        found = jobs.all()
    if shared.as_json:
        print_json({"jobs": found})
        return
    rows = [["Job", "State", "Started", "Command"]]
    for job in found:
        started = time.strftime("%b %d %H:%M", time.localtime(job["started"]))
        rows.append([job["id"], job["state"], started, " ".join(job["command"].split())])
    render.table(render.new_console(), rows)


def logs(shared: Shared, job_id: JobId, cluster: RayCluster = None) -> None:
    """Print all of a job's output, following it until the job ends.

    Exits with the job's exit status.
    """
    with shared.cluster().jobs(cluster) as jobs:
        _follow(jobs, job_id, as_json=shared.as_json)


def cancel(shared: Shared, job_id: JobId, cluster: RayCluster = None) -> None:
    """Stop a job, and wait until it has ended."""
    with shared.cluster().jobs(cluster) as jobs:
        job = jobs.cancel(job_id)
    shared.show(job, lambda job: print(f"{job['id']} has {job['state']}."))


def _follow(jobs: RayJobs, job_id: str, *, as_json: bool) -> None:
    try:
        for piece in jobs.logs(job_id):
            print(piece, end="", file=sys.stderr if as_json else sys.stdout, flush=True)
    except KeyboardInterrupt:
        print_stderr(f"\nThe job keeps running. `rackrail jobs logs {job_id}` follows it, and `cancel` stops it.")
        raise typer.Exit(INTERRUPTED) from None
    job = jobs.get(job_id)
    if as_json:
        print_json(job)
    if job["state"] != "succeeded":
        reason = f": {job['message']}" if job["message"] else ""
        print_stderr(f"{job_id} has {job['state']}{reason}")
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
    for pair in pairs:
        if not re.match(r"[A-Za-z_]\w*=", pair, re.ASCII):
            raise InputError(f"{pair!r} is not a variable and its value. Write it as --env NAME=VALUE.")
    return dict(pair.split("=", 1) for pair in pairs)
