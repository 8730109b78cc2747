"""`rackrail batch`."""

from pathlib import Path
from typing import Annotated, Any, cast

import typer
import yaml
from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TimeRemainingColumn

from ansible_collections.rackrail.vllm.plugins.plugin_utils.base.csv_rows import Quotes
from rackrail.batch.running import run_batch
from rackrail.cli.options import INTERRUPTED, RayCluster, Shared, print_json, print_stderr
from rackrail.errors import InputError


def batch(
    shared: Shared,
    prompts: Annotated[
        Path, typer.Argument(help="The prompts: a .jsonl, .csv, .tsv or .parquet file on this machine.")
    ],
    output: Annotated[
        Path, typer.Argument(help="The file for the input rows and their answers: .jsonl, .csv, .tsv or .parquet.")
    ],
    model: Annotated[
        str, typer.Option("--model", "-m", help="One of the Ray cluster's `models`, or a model's path on its nodes.")
    ],
    column: Annotated[
        str | None, typer.Option(help="The column that contains the prompts. By default, prompt or messages.")
    ] = None,
    answer_column: Annotated[str, typer.Option(help="The name of the column to add for the answers.")] = "answer",
    encoding: Annotated[
        str | None, typer.Option(help="The encoding of the prompts file if it is not UTF-8, such as cp1252.")
    ] = None,
    quotes: Annotated[
        str, typer.Option(help="Whether quotes in CSV or TSV enclose cells (csv) or are part of the text (text).")
    ] = "auto",
    raw: Annotated[
        bool, typer.Option("--raw", help="Continue each prompt as plain text, without the chat template.")
    ] = False,
    sampling: Annotated[
        str, typer.Option(help="vLLM's sampling parameters, such as '{temperature: 0, max_tokens: 64}'.")
    ] = "{}",
    args: Annotated[str, typer.Option(help="vLLM's flags, such as '{max-model-len: 8192}'.")] = "{}",
    tensor: Annotated[
        int | None, typer.Option(min=1, help="The tensor-parallel size. By default, the number of GPUs in a node.")
    ] = None,
    pipeline: Annotated[
        int | None,
        typer.Option(min=1, help="The pipeline-parallel size. By default, the number of nodes, or 1 with --tensor."),
    ] = None,
    copies: Annotated[
        int | None, typer.Option(min=1, help="How many copies of the model to run. By default, as many as fit.")
    ] = None,
    batch_size: Annotated[
        int | None, typer.Option(min=1, help="How many rows are saved at a time. By default, 64.")
    ] = None,
    force: Annotated[bool, typer.Option("--force", help="Overwrite the output file if it exists.")] = False,
    cluster: RayCluster = None,
) -> None:
    """Run batch inference over a file of prompts on a Ray cluster.

    After an interruption, run the same command again to continue where it
    stopped.
    """
    console = Console(stderr=True, markup=False)
    columns = ("{task.description}", BarColumn(), MofNCompleteColumn(), TimeRemainingColumn())
    with Progress(*columns, console=console, disable=not console.is_terminal) as progress:
        task = progress.add_task("starting", total=None)

        def show(done: int, total: int, stage: str) -> None:
            progress.update(task, completed=done, total=total, description=stage)
            if not console.is_terminal:
                print_stderr(f"{done} of {total}: {stage}")

        try:
            result = run_batch(
                shared.cluster(),
                prompts,
                output,
                model=model,
                ray_cluster=cluster,
                column=column,
                answer_column=answer_column,
                encoding=encoding,
                quotes=cast("Quotes", quotes),
                raw=raw,
                sampling=_mapping("--sampling", sampling),
                args=_mapping("--args", args),
                tensor=tensor,
                pipeline=pipeline,
                copies=copies,
                batch_size=batch_size,
                force=force,
                on_progress=show,
            )
        except KeyboardInterrupt:
            console.print(
                "If the job has started, it keeps running. Run the same command again to follow it, "
                "or `rackrail jobs cancel` to stop it."
            )
            raise typer.Exit(INTERRUPTED) from None
    if shared.as_json:
        print_json(result)
    else:
        print(f"{result['answered']} answers are in {result['output']}.")
        if result["cut_off"]:
            fix = "Raise max_tokens in --sampling, or max-model-len in --args."
            print(f"{result['cut_off']} of them were cut off, and have the finish_reason `length`. {fix}")
        if result["rejected"]:
            print(f"{result['rejected']} rows were set aside, with the reasons, in {result['rejects_file']}.")
        for notice in result["notices"]:
            print(f"Note: {notice}")
    if not result["answered"]:
        raise typer.Exit(1)


def _mapping(option: str, text: str) -> dict[str, Any]:
    try:
        found = yaml.safe_load(text)
    except (yaml.YAMLError, RecursionError):
        found = None
    if not isinstance(found, dict) or None in found.values():
        raise InputError(f"{option} is not a mapping. Write it as '{{name: value}}', with a space after the colon.")
    return found
