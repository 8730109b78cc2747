"""The verbs from a new inventory to a first answer: init, plan, deploy, status and chat."""

import sys
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from rackrail import scaffold
from rackrail.chat import stream_answer
from rackrail.cli import render, render_changes, render_plan
from rackrail.cli.options import Force, GatewayKey, Json, Limit, Offline, Services, Shared, print_json, print_stderr
from rackrail.errors import InputError

Catalogue = Annotated[
    Path | None, typer.Option(envvar="RACKRAIL_RECIPES", help="The path of a checkout of vLLM's recipe catalogue.")
]


def init(
    inventory: Annotated[Path, typer.Option("--inventory", "-i", help="The inventory folder to create.")],
    host: Annotated[list[str] | None, typer.Option(help="A node's name or address. Repeat it for each node.")] = None,
    example: Annotated[
        str | None,
        typer.Option("--from", help=f"The example to copy: {', '.join(scaffold.examples())}. By default, prod."),
    ] = None,
    model: Annotated[
        str | None,
        typer.Option(help="Start from a model instead of an example: a Hugging Face Hub id, or a path on the nodes."),
    ] = None,
    gpu: Annotated[str | None, typer.Option(help="With --model: the nodes' GPU model, such as H200 or MI300X.")] = None,
    gpus_per_node: Annotated[
        int | None, typer.Option(help="With --model: the GPUs in each node. By default, 8 or the recipe's number.")
    ] = None,
    catalogue: Catalogue = None,
    as_json: Json = False,
) -> None:
    """Create an inventory for a model, or from an example."""
    if model is None and gpu is None and gpus_per_node is None:
        files = [str(path) for path in scaffold.init(inventory, host or (), example=example or "prod")]
        made = scaffold.NewInventory(
            inventory=str(inventory), files=files, cautions=scaffold.cautions_of(example or "prod")
        )
    elif model and gpu and not example:
        made = scaffold.init_for_model(
            inventory, host or (), model=model, gpu=gpu, gpus_per_node=gpus_per_node, catalogue=catalogue
        )
    else:
        raise InputError("Give both --model and --gpu, or else start from an example with --from.")
    if as_json:
        print_json(made)
    else:
        print(*(f"Wrote {file}" for file in made["files"]), *made["cautions"], sep="\n")
        print(f"Edit the files, then run: rackrail plan -i {inventory}")


def plan(
    shared: Shared,
    services: Services = None,
    details: Annotated[bool, typer.Option("--details", help="Also show every address, rank and command.")] = False,
    offline: Offline = False,
    bundle: Annotated[
        Path | None,
        typer.Option(
            help="Do not connect to any host. Take the nodes' facts from this file, written by `check --bundle`."
        ),
    ] = None,
    limit: Limit = None,
) -> None:
    """Show what a deployment would change, and any downtime."""
    with shared.watched_cluster() as cluster:
        result = cluster.plan(*services or (), offline=offline, limit=limit, bundle=bundle)
    shared.show(result, render_plan.plan if details else render_changes.overview)


def deploy(
    shared: Shared,
    services: Services = None,
    check: Annotated[bool, typer.Option("--check", help="Show what would change, without changing it.")] = False,
    tags: Annotated[list[str] | None, typer.Option("--tags", "-t", help="Run only these stages or roles.")] = None,
    limit: Limit = None,
    force: Force = False,
) -> None:
    """Make the nodes match the inventory.

    Also verifies that the services answer correctly.
    """
    with shared.changing_cluster(check=check) as cluster:
        result = cluster.deploy(*services or (), check=check, limit=limit, tags=tags or (), force=force)
    shared.show(result, partial(render.outcome, check=check))


def status(shared: Shared) -> None:
    """Check each service by asking it a question with a known answer.

    Exits with status 1 if the gateway or a service is unhealthy. A parked service
    (replicas: 0) does not count as a failure.
    """
    with shared.watched_cluster() as cluster:
        result = cluster.status()
    shared.show(result, render.status)
    is_healthy = all(service["healthy"] or service["parked"] for service in result["services"].values())
    if not is_healthy or ("gateway" in result and not result["gateway"]["healthy"]):
        raise typer.Exit(1)


def chat(
    shared: Shared,
    prompt: Annotated[
        str | None, typer.Argument(help="One question to ask. Without it, standard input is read.")
    ] = None,
    service: Annotated[
        str | None,
        typer.Option("--service", "-s", help="The service to ask. Required if several services generate text."),
    ] = None,
    max_tokens: Annotated[int | None, typer.Option(min=1, help="The maximum length of an answer, in tokens.")] = None,
    gateway_key: GatewayKey = None,
) -> None:
    """Ask a service a question, or chat with it in a terminal."""
    with shared.watched_cluster() as cluster:
        endpoint = cluster.chat_endpoint(service, gateway_key=gateway_key)
    messages: list[dict[str, str]] = []
    for question in _questions(prompt, converse=sys.stdin.isatty() and not shared.as_json):
        messages.append({"role": "user", "content": question})
        answer = ""
        for piece in stream_answer(endpoint, messages, max_tokens):
            answer += piece
            if not shared.as_json:
                print(piece, end="", flush=True)
        messages.append({"role": "assistant", "content": answer})
        if shared.as_json:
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
    print_stderr("Ctrl-D ends the conversation.")
    while True:
        try:
            if question := input("> ").strip():
                yield question
        except EOFError:
            return
