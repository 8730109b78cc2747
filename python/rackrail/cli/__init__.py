"""The `rackrail` command."""

import json
import sys
from collections.abc import Callable
from importlib import metadata
from typing import Annotated

import typer

from rackrail.cli import (
    batch,
    bench,
    changes,
    check,
    doctor,
    evaluate,
    export,
    fit,
    gather,
    jobs,
    lab,
    recipes,
    streams,
    tune,
    upkeep,
    usage,
    verbs,
)
from rackrail.cli.options import with_shared_options
from rackrail.cli.text_encoding import allow_any_text
from rackrail.errors import ClusterError, RackrailError

app = typer.Typer(no_args_is_help=True, pretty_exceptions_enable=False)
_START, _USE, _CHANGE = "Deploy", "Use and watch a service", "Change what runs"
_NODES, _MEASURE, _RAY, _OTHER = "Look after the nodes", "Measure and tune", "Run jobs on Ray", "Work elsewhere"
_VERBS: dict[str, list[Callable[..., None]]] = {
    _START: [fit.fit, recipes.recipes, verbs.init, verbs.plan, verbs.deploy],
    _USE: [verbs.status, verbs.chat, streams.logs, streams.tunnel, usage.usage, upkeep.history, doctor.doctor],
    _CHANGE: [upkeep.restart, changes.rollback, changes.stop, changes.remove],
    _NODES: [check.check, changes.drain, changes.resume, upkeep.repair, upkeep.upgrade, upkeep.prune, upkeep.uninstall],
    _MEASURE: [evaluate.evaluate, bench.bench, tune.tune],
    _RAY: [jobs.submit, batch.batch],
    _OTHER: [export.export, gather.gather],
}
for panel, of_panel in _VERBS.items():
    for verb in of_panel:
        # The options after the name of a job's program are the job's, and not ours.
        settings = {"allow_interspersed_args": verb is not jobs.submit}
        app.command(rich_help_panel=panel, context_settings=settings)(with_shared_options(verb))

jobs_app = typer.Typer(help="List, follow and cancel a Ray cluster's jobs.", no_args_is_help=True)
jobs_app.command("list")(with_shared_options(jobs.list_jobs))
jobs_app.command()(with_shared_options(jobs.logs))
jobs_app.command()(with_shared_options(jobs.cancel))
app.add_typer(jobs_app, name="jobs", rich_help_panel=_RAY)
app.add_typer(lab.app, name="lab", rich_help_panel=_OTHER)


def _show_version(is_asked: bool) -> None:
    if is_asked:
        print(f"rackrail {metadata.version('rackrail')} (ansible-core {metadata.version('ansible-core')})")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version and exit.")
    ] = False,
) -> None:
    """From fresh GPU servers to a verified vLLM endpoint, over SSH."""


def main() -> None:
    allow_any_text()
    try:
        app()
    except RackrailError as error:
        print(error, file=sys.stderr)
        if diagnosis := error.diagnosis if isinstance(error, ClusterError) else None:
            doctor.show_what_is_new(diagnosis, str(error))
        if "--json" in sys.argv:
            print(json.dumps({"error": str(error)} | ({"diagnosis": diagnosis} if diagnosis else {})))
        sys.exit(error.exit_status)
