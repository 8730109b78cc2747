"""`rackrail usage`."""

import csv
import sys
from collections.abc import Sequence
from datetime import datetime
from typing import Annotated

import typer

from ansible_collections.rackrail.vllm.plugins.module_utils.contracts.gateway import UsageRow
from rackrail.cli import render
from rackrail.cli.options import Shared, print_json, print_stderr
from rackrail.errors import InputError

_DAY = ["%Y-%m-%d"]
_NAMES = ("day", "key", "model")
# A spreadsheet takes a cell that begins so for a formula.
_FORMULA = ("=", "+", "-", "@")


def usage(
    shared: Shared,
    since: Annotated[datetime | None, typer.Option(formats=_DAY, help="The first day to include, in UTC.")] = None,
    until: Annotated[datetime | None, typer.Option(formats=_DAY, help="The last day to include, in UTC.")] = None,
    as_csv: Annotated[bool, typer.Option("--csv", help="Write CSV to standard output.")] = False,
) -> None:
    """Show the gateway's usage by day, key and model.

    Exits with status 1 if a gateway host's records are missing.
    """
    if as_csv and shared.as_json:
        raise InputError("Give either --csv or --json.")
    with shared.watched_cluster() as cluster:
        result = cluster.usage(since=since.date() if since else None, until=until.date() if until else None)
    if shared.as_json:
        print_json(result)
    elif as_csv:
        _write_csv(result["usage"])
    elif result["usage"]:
        _show(result["usage"])
    elif since or until:
        print("No usage has been counted on those days, in UTC.")
    else:
        print("No usage has been counted. Only requests through the gateway (rackrail_gateway) count.")
    for host, reason in result["missing"].items():
        print_stderr(f"This lacks the usage of {host}, which cannot be asked: {reason}.")
    if result["missing"]:
        raise typer.Exit(1)


def _write_csv(rows: Sequence[UsageRow]) -> None:
    writer = csv.DictWriter(sys.stdout, list(UsageRow.__annotations__), lineterminator="\n")
    writer.writeheader()
    for row in rows:
        writer.writerow({**row, "model": f"'{row['model']}" if row["model"].startswith(_FORMULA) else row["model"]})


def _show(rows: Sequence[UsageRow]) -> None:
    cells = [dict(row) for row in rows]
    counted = [name for name in UsageRow.__annotations__ if name not in _NAMES]
    totals = {name: sum(int(str(row[name])) for row in cells) for name in counted}
    shown = [name for name in counted if totals[name] or name.endswith("tokens")]
    lines = [[name.replace("_", " ").capitalize() for name in (*_NAMES, *shown)]]
    for row in (*cells, {"day": "Total", "key": "", "model": "", **totals}):
        lines.append([*(str(row[name]) for name in _NAMES), *(f"{row[name]:,}".rjust(len(name)) for name in shown)])
    render.table(render.new_console(), lines, naming=len(_NAMES))
