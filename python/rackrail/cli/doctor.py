"""`rackrail doctor`."""

from pathlib import Path
from typing import Annotated

import typer

from rackrail.cli.options import (
    AskBecomePass,
    ExtraVars,
    Inventory,
    Json,
    Limit,
    Shared,
    User,
    VaultFile,
    Verbose,
    print_json,
    print_stderr,
)
from rackrail.cli.render import new_console
from rackrail.doctor.files import diagnose_logs
from rackrail.errors import InputError
from rackrail.printable import printable_lines
from rackrail.results import Diagnosis


def doctor(
    inventory: Inventory = None,
    log: Annotated[
        list[Path] | None, typer.Option(help="Read this log file instead of the nodes' logs. Use - for standard input.")
    ] = None,
    since: Annotated[
        str, typer.Option(help="How far back to read the nodes' logs, in journalctl's time format.")
    ] = "-24h",
    bundle: Annotated[
        Path | None, typer.Option(help="Also write redacted logs and state to this .tar.gz file.")
    ] = None,
    limit: Limit = None,
    extra_vars: ExtraVars = None,
    vault_file: VaultFile = None,
    user: User = None,
    ask_become_pass: AskBecomePass = False,
    verbose: Verbose = 0,
    as_json: Json = False,
) -> None:
    """Diagnose a failure from the nodes' logs or a log file.

    Finds the first real error, and shows its cause and how to fix it. Exits with
    status 1 if an error is still unresolved.
    """
    if log and (inventory or bundle):
        raise InputError("Give either -i INVENTORY, with --bundle if you want one, or --log FILE.")
    if not log:
        shared = Shared(inventory, extra_vars, vault_file, user, ask_become_pass, verbose)
        result = shared.cluster().doctor(since=since, bundle=bundle, limit=limit)
    else:
        result = diagnose_logs(*log)
    if as_json:
        print_json(result)
    else:
        _show(result)
        if bundle:
            print(f"The bundle is {bundle}. Read it before you send it: it names your hosts, models and addresses.")
    if result["unexplained"] or not all(finding["overcome"] for finding in result["findings"]):
        raise typer.Exit(1)


def show_what_is_new(result: Diagnosis, message: str) -> None:
    """Print what the diagnosis adds to a failure's message, which has been printed already."""
    findings = [found for found in result["findings"] if not found["overcome"] and found["cause"] not in message]
    unexplained = {source: error for source, error in result["unexplained"].items() if error[-40:] not in message}
    if findings or unexplained:
        print_stderr("\nThe doctor finds:")
        _show({"findings": findings, "unexplained": unexplained}, stderr=True)


def _show(result: Diagnosis, *, stderr: bool = False) -> None:
    console = new_console()
    console.stderr = stderr

    def say(text: str, style: str | None = None) -> None:
        console.print(" ".join(printable_lines(text)), style=style)

    for source, error in result["unexplained"].items():
        say(f"The first error in {source} is not one that Rackrail recognises:", "bold")
        say(f"  {error}")
    for finding in result["findings"]:
        lead = "  Or " if finding["alternative"] else "Before the last good start, " if finding["overcome"] else ""
        say(f"{lead}{finding['kind']}: {finding['cause']}", None if lead else "bold")
        if not finding["alternative"]:
            say(f"  {finding['source']}: {finding['evidence']}", "dim")
        say(f"{'    ' if finding['alternative'] else '  '}{finding['fix']}")
    for source, error in result.get("overcome", {}).items():
        say(f"Before the last good start, {source} had an error that Rackrail does not recognise:")
        say(f"  {error}", "dim")
    if not (result["findings"] or result["unexplained"] or "overcome" in result):
        say("No fault shows in the logs.")
