"""The verbs that work on an inventory."""

import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated

import typer

from rackrail import scaffold
from rackrail.chat import stream_answer
from rackrail.cli import changes, render, render_plan
from rackrail.cli.check import check_nodes
from rackrail.cli.options import (
    ExtraVars,
    Force,
    Inventory,
    Json,
    Limit,
    Offline,
    VaultFile,
    changing_cluster,
    print_json,
    watched_cluster,
)
from rackrail.errors import InputError

app = typer.Typer(
    help="From fresh GPU servers to a verified vLLM endpoint, over SSH.",
    no_args_is_help=True,
    pretty_exceptions_enable=False,
)


@app.command()
def init(
    inventory: Annotated[Path, typer.Option("--inventory", "-i", help="The folder to make.")],
    host: Annotated[list[str] | None, typer.Option(help="A node's name or address. Repeat it for each node.")] = None,
    example: Annotated[str, typer.Option("--from", help=f"One of: {', '.join(scaffold.examples())}.")] = "prod",
    as_json: Json = False,
) -> None:
    """Start a new inventory from one of the examples."""
    files = [str(path) for path in scaffold.init(inventory, host or (), example=example)]
    cautions = scaffold.cautions_of(example)
    if as_json:
        print_json({"inventory": str(inventory), "files": files, "cautions": cautions})
    else:
        print(*(f"Wrote {file}" for file in files), *cautions, sep="\n")
        print(f"Edit the files, then run: rackrail plan -i {inventory}")


@app.command()
def plan(
    inventory: Inventory,
    offline: Offline = False,
    limit: Limit = None,
    extra_vars: ExtraVars = None,
    vault_file: VaultFile = None,
    as_json: Json = False,
) -> None:
    """Show addresses, ranks, commands and what is left to do. Changes nothing."""
    with watched_cluster(inventory, extra_vars, vault_file) as cluster:
        result = cluster.plan(offline=offline, limit=limit)
    (print_json if as_json else render_plan.plan)(result)


@app.command()
def deploy(
    inventory: Inventory,
    check: Annotated[bool, typer.Option("--check", help="Only say what would change.")] = False,
    tags: Annotated[list[str] | None, typer.Option("--tags", "-t", help="Only these stages or roles.")] = None,
    limit: Limit = None,
    force: Force = False,
    extra_vars: ExtraVars = None,
    vault_file: VaultFile = None,
    as_json: Json = False,
) -> None:
    """Run site.yml: bring the nodes to the inventory, and prove that every service answers correctly."""
    with (watched_cluster if check else changing_cluster)(inventory, extra_vars, vault_file) as cluster:
        result = cluster.deploy(check=check, limit=limit, tags=tags or (), force=force)
    if as_json:
        print_json(result)
    else:
        render.outcome(result, check=check)


app.command("check")(check_nodes)


@app.command()
def status(
    inventory: Inventory, extra_vars: ExtraVars = None, vault_file: VaultFile = None, as_json: Json = False
) -> None:
    """Ask every service a known prompt. Ends with status 1 unless all are healthy."""
    with watched_cluster(inventory, extra_vars, vault_file) as cluster:
        result = cluster.status()
    (print_json if as_json else render.status)(result)
    if not all(service["healthy"] for service in result["services"].values()):
        raise typer.Exit(1)


@app.command()
def chat(
    inventory: Inventory,
    prompt: Annotated[str | None, typer.Argument(help="One question. Without it, read standard input.")] = None,
    service: Annotated[str | None, typer.Option("--service", "-s", help="Needed if there are several.")] = None,
    max_tokens: Annotated[int | None, typer.Option(min=1, help="The longest answer.")] = None,
    extra_vars: ExtraVars = None,
    vault_file: VaultFile = None,
    as_json: Json = False,
) -> None:
    """Ask a service one question or, on a terminal, hold a conversation."""
    with watched_cluster(inventory, extra_vars, vault_file) as cluster:
        endpoint = cluster.endpoint(service)
    messages: list[dict[str, str]] = []
    for question in _questions(prompt, converse=sys.stdin.isatty() and not as_json):
        messages.append({"role": "user", "content": question})
        answer = ""
        for piece in stream_answer(endpoint, messages, max_tokens):
            answer += piece
            if not as_json:
                print(piece, end="", flush=True)
        messages.append({"role": "assistant", "content": answer})
        if as_json:
            print_json({"model": endpoint["model"], "answer": answer})
        else:
            print()


def _questions(prompt: str | None, *, converse: bool) -> Iterator[str]:
    if prompt is not None or not converse:
        question = sys.stdin.read() if prompt is None else prompt
        if not question.strip():
            raise InputError("There is no question. Give it as an argument, or on standard input.")
        yield question
        return
    print("Ctrl-D ends the conversation.", file=sys.stderr)
    while True:
        try:
            if question := input("> ").strip():
                yield question
        except EOFError:
            return


for verb in (changes.rollback, changes.drain, changes.resume, changes.stop, changes.remove):
    app.command()(verb)
