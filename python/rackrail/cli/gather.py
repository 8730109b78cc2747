"""`rackrail gather`."""

from pathlib import Path
from typing import Annotated

import typer

from rackrail.cli import render
from rackrail.cli.options import Shared, print_json


def gather(
    shared: Shared,
    folder: Annotated[
        Path, typer.Argument(help="The folder to download into (the depot), which you then carry to the site.")
    ],
    on: Annotated[
        str | None, typer.Option(help="Download on this inventory host instead of the local machine.")
    ] = None,
    kernel: Annotated[
        str | None, typer.Option(help="The nodes' `uname -r`, if it differs from that of the machine that downloads.")
    ] = None,
) -> None:
    """Download packages, images and models for an air-gapped site.

    Run it on a machine with the same operating system as the nodes.
    """
    with shared.watched_cluster() as cluster:
        result = cluster.gather(folder, on=on, kernel=kernel)
    if shared.as_json:
        print_json(result)
    else:
        print(f"{result['folder']} is ready. Bring it to the site's controller, and name it in rackrail_depot.")
        render.notices(render.new_console(), result["notices"])
