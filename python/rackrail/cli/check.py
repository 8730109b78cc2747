"""`rackrail check`."""

from pathlib import Path
from typing import Annotated

import typer

from ansible_collections.rackrail.vllm.plugins.plugin_utils.settings.fabric import DEPTHS
from rackrail.cli import render_check, render_fabric
from rackrail.cli.options import Limit, ReportFile, Shared, print_json
from rackrail.junit import junit_xml
from rackrail.outputs import write_output
from rackrail.report.page import page_of


def check(
    shared: Shared,
    show_all: Annotated[bool, typer.Option("--all", help="Also list the checks that pass or do not apply.")] = False,
    fabric: Annotated[
        bool, typer.Option("--fabric", help="Also test the backend network, and report any faulty port.")
    ] = False,
    depth: Annotated[str | None, typer.Option(help=f"How far the fabric tests go: {', '.join(DEPTHS[1:])}.")] = None,
    mesh: Annotated[
        bool,
        typer.Option("--mesh", help="Test the fabric between every pair of nodes, instead of four partners for each."),
    ] = False,
    beside_engines: Annotated[
        bool,
        typer.Option("--beside-engines", help="Run the heavy fabric tests even on nodes where an engine is serving."),
    ] = False,
    burn: Annotated[
        bool,
        typer.Option(
            "--burn", help="Also stress-test the idle GPUs, and report any that is slow or gives wrong results."
        ),
    ] = False,
    burn_seconds: Annotated[
        int | None, typer.Option(min=1, help="How long the GPU stress test runs. By default, 60 seconds.")
    ] = None,
    junit: Annotated[Path | None, typer.Option(help="Also write the report to this file, as JUnit XML.")] = None,
    report: ReportFile = None,
    bundle: Annotated[Path | None, typer.Option(help="Also write the nodes' redacted facts to this file.")] = None,
    limit: Limit = None,
) -> None:
    """Check the nodes' health and versions.

    Changes nothing. Exits with status 1 if a node fails a check or is
    unreachable.
    """
    for file in filter(None, (junit, report, bundle)):
        # Before the tests, which take minutes, and so that a run that breaks off leaves no old report to be read.
        write_output(file, "")
    burn = burn or bool(burn_seconds)
    with shared.watched_cluster() as cluster:
        if fabric or depth or mesh or beside_engines:
            result = cluster.check_fabric(
                depth=depth,
                mesh=mesh,
                beside_engines=beside_engines,
                limit=limit,
                bundle=bundle,
                burn=burn,
                burn_seconds=burn_seconds,
            )
        else:
            result = cluster.check(limit=limit, bundle=bundle, burn=burn, burn_seconds=burn_seconds)
        page = page_of(cluster, result, limit=limit) if report else ""
    if shared.as_json:
        print_json(result)
    else:
        render_check.report(result, show_all=show_all)
        if "fabric" in result:
            render_fabric.report(result["fabric"])
    if junit:
        write_output(junit, junit_xml(result))
    if report:
        write_output(report, page)
    if not result["ok"]:
        raise typer.Exit(1)
