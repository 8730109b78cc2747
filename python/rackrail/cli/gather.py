"""`rackrail gather`."""

from pathlib import Path
from typing import Annotated

import typer

from rackrail.cli import render
from rackrail.cli.options import Shared, print_json


def gather(
    shared: Shared,
    folder: Annotated[Path, typer.Argument(help="The depot: a folder to carry to the site.")],
    on: Annotated[str | None, typer.Option(help="The inventory's host that gathers, in place of this one.")] = None,
    kernel: Annotated[str | None, typer.Option(help="The nodes' `uname -r`, if it is not the gatherer's.")] = None,
) -> None:
    """Fetch the packages, images and models for a site with no way out. Run it on a machine with the nodes' system."""
    with shared.watched_cluster() as cluster:
        result = cluster.gather(folder, on=on, kernel=kernel)
    if shared.as_json:
        print_json(result)
    else:
        print(f"{result['folder']} is ready. Bring it to the site's controller, and name it in rackrail_depot.")
        render.notices(render.new_console(), result["notices"])
