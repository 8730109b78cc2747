"""The `rackrail` command."""

import json
import sys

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

app = typer.Typer(
    help="From fresh GPU servers to a verified vLLM endpoint, over SSH.",
    no_args_is_help=True,
    pretty_exceptions_enable=False,
)
for verb in (
    *(verbs.init, verbs.plan, verbs.deploy, check.check, verbs.status, verbs.chat, usage.usage),
    *(changes.rollback, changes.drain, changes.resume, changes.stop, changes.remove),
    *(upkeep.repair, upkeep.upgrade, upkeep.restart, upkeep.history, upkeep.prune, upkeep.uninstall),
    *(streams.logs, streams.tunnel, evaluate.evaluate, bench.bench, tune.tune, doctor.doctor),
    *(fit.fit, recipes.recipes, export.export, gather.gather),
):
    app.command()(with_shared_options(verb))
# The options after the program's name are the job's, and not ours.
app.command(context_settings={"allow_interspersed_args": False})(with_shared_options(jobs.submit))
app.command()(with_shared_options(batch.batch))

jobs_app = typer.Typer(help="List, follow and cancel a Ray cluster's jobs.", no_args_is_help=True)
jobs_app.command("list")(with_shared_options(jobs.list_jobs))
jobs_app.command()(with_shared_options(jobs.logs))
jobs_app.command()(with_shared_options(jobs.cancel))
app.add_typer(jobs_app, name="jobs")
app.add_typer(lab.app, name="lab")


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
