"""The fabric's report, for people: a matrix of hosts and rails, a line for each test, and what is wrong."""

from rich.console import Console
from rich.text import Text

from ansible_collections.rackrail.vllm.plugins.plugin_utils.fabric.report import PortResult, failure_message, notices
from rackrail.cli.render import new_console
from rackrail.report.shapes import rails_and_marks
from rackrail.results import FabricReport

_COLOURS = {"pass": "green", "warn": "yellow", "fail": "red"}


def report(result: FabricReport) -> None:
    console = new_console()
    _matrix(console, result)
    console.print()
    for test, outcome in result["tests"].items():
        status = Text(f"{outcome['status'].replace('_', ' '):14}", _COLOURS.get(outcome["status"], "dim"))
        console.print(f"{test:10}", status, outcome["detail"])
    if warnings := notices(result, result["tests"]):
        console.print("", *warnings, sep="\n", style="yellow")
    if not result["ok"]:
        console.print(f"\n{failure_message(result)}", style="red")


def _matrix(console: Console, result: FabricReport) -> None:
    rails, marks = rails_and_marks(result)
    if not rails:
        return
    has_figures = bool(result["tests"]["bandwidth"]["hosts"])
    rows = [[Text("Gb/s" if has_figures else ""), *(Text(f"rail {rail}", "bold") for rail in rails)]]
    for host, ports in result["ports"].items():
        cells = {port["rail"]: _cell(port, marks.get((host, port["rail"]))) for port in ports}
        rows.append([Text(host, "bold"), *(cells.get(rail, Text("-", "dim")) for rail in rails)])
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    console.print()
    for row in rows:
        for number, (cell, width) in enumerate(zip(row, widths, strict=True)):
            cell.align("right" if number else "left", width)
        console.print(Text("  ").join(row))


def _cell(port: PortResult, mark: str | None) -> Text:
    """It reads the same without colour."""
    figure = "" if port["gbps"] is None else f"{port['gbps']:.4g}"
    if mark:
        return Text(f"{mark.upper()} {figure}".strip(), _COLOURS[mark])
    return Text(figure or "ok", "green") if port["proven"] else Text("untried", "dim")
