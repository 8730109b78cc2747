"""The health checks' report, for people."""

from collections import Counter

from rich.console import Console
from rich.text import Text

from ansible_collections.rackrail.vllm.plugins.plugin_utils.checks.report import HostReport, failure_message, paragraphs
from rackrail.cli.render import new_console, table
from rackrail.results import Report

_COLOURS = {"pass": "green", "warn": "yellow", "fail": "red", "unreachable": "red"}


def report(result: Report, *, show_all: bool = False) -> None:
    """A line for each host, then the warnings, and the failures last, where the eye comes to rest."""
    console, width = new_console(), max(map(len, result["hosts"]), default=0)
    for host, health in result["hosts"].items():
        status = Text(f"{health['status']:11}", _COLOURS.get(health["status"], ""))
        console.print(Text(f"{host:{width}} ", "bold"), status, _tally(health))
        if show_all:
            _findings(console, health)
        if burnt := health.get("burn"):
            rates = ([gpu, *(f"{rate:.4g}" if rate else "-" for rate in of.values())] for gpu, of in burnt.items())
            table(console, [["Burn-in", "TFLOP/s", "Memory, GB/s", "Slowest copy, GB/s"], *rates], "  ")
    for paragraph in paragraphs(result, ["warn"]):
        console.print(f"\n{paragraph}", style="yellow")
    if any(health["status"] in ("fail", "unreachable") for health in result["hosts"].values()):
        console.print(f"\n{failure_message(result)}", style="red")


def _tally(host: HostReport) -> str:
    counts = Counter(finding["status"] for finding in host["findings"] if not finding["waived"])
    parts = [f"{counts[status]} {status}" for status in ("fail", "warn", "pass", "not_applicable") if counts[status]]
    waived = [f"{finding['check']} ({finding['status']})" for finding in host["findings"] if finding["waived"]]
    tally = ", ".join(parts).replace("_", " ") + (f"; waived: {', '.join(waived)}" if waived else "")
    return f"{host['gpu']}: {tally}" if host["gpu"] else tally


def _findings(console: Console, host: HostReport) -> None:
    for finding in host["findings"]:
        status = Text(f"{finding['status'].replace('_', ' '):14}", _COLOURS.get(finding["status"], "dim"))
        console.print(f"  {finding['check']:15}", status, finding["found"])
