"""The `rackrail` command."""

import json
import sys

from rackrail.cli.batch import batch
from rackrail.cli.bench import bench
from rackrail.cli.doctor import doctor, show_what_is_new
from rackrail.cli.export import export
from rackrail.cli.fit import fit
from rackrail.cli.gather import gather
from rackrail.cli.jobs import app as jobs_app
from rackrail.cli.jobs import submit
from rackrail.cli.lab import app as lab_app
from rackrail.cli.streams import logs, tunnel
from rackrail.cli.text_encoding import allow_any_text
from rackrail.cli.tune import tune
from rackrail.cli.verbs import app
from rackrail.errors import ClusterError, RackrailError

app.command()(logs)
app.command()(tunnel)
app.command()(bench)
app.command()(tune)
app.command()(doctor)
app.command()(fit)
app.command()(export)
app.command()(gather)
# What follows the program's name is the job's own.
app.command(context_settings={"allow_interspersed_args": False})(submit)
app.command()(batch)
app.add_typer(jobs_app, name="jobs")
app.add_typer(lab_app, name="lab")


def main() -> None:
    allow_any_text()
    try:
        app()
    except RackrailError as error:
        print(error, file=sys.stderr)
        if diagnosis := error.diagnosis if isinstance(error, ClusterError) else None:
            show_what_is_new(diagnosis, str(error))
        if "--json" in sys.argv:
            print(json.dumps({"error": str(error)} | ({"diagnosis": diagnosis} if diagnosis else {})))
        sys.exit(error.exit_status)
