"""`rackrail evaluate`."""

import json
from pathlib import Path
from typing import Annotated

import typer

from ansible_collections.rackrail.vllm.plugins.module_utils.proof.words import comparison_line, score_lines, suspects_of
from rackrail.cli import render
from rackrail.cli.options import ReportFile, Service, Shared, print_stderr
from rackrail.errors import InputError
from rackrail.evaluate.record import Evaluation
from rackrail.evaluate.running import run_evaluation
from rackrail.outputs import require_new, require_writable, write_output
from rackrail.report.page import page_of


def evaluate(
    shared: Shared,
    service: Service = None,
    questions: Annotated[
        Path | None,
        typer.Option("--questions", "-q", help="A JSONL, CSV or TSV file of questions and answers to score."),
    ] = None,
    floor: Annotated[
        float | None, typer.Option(help="Fail if the fraction of correct answers is below this, such as 0.9.")
    ] = None,
    sample: Annotated[int | None, typer.Option(min=1, help="Ask only this many questions, chosen by the seed.")] = None,
    concurrency: Annotated[
        int | None, typer.Option("--concurrency", "-c", help="How many requests to send at once.")
    ] = None,
    max_tokens: Annotated[
        int | None, typer.Option(min=1, help="The maximum length of an answer to a question, in tokens.")
    ] = None,
    proof: Annotated[
        bool, typer.Option(help="Run Rackrail's generated correctness tests, as well as your questions.")
    ] = True,
    context: Annotated[
        int | None, typer.Option(min=128, help="The longest prompt in the correctness tests, in tokens.")
    ] = None,
    seed: Annotated[
        int | None, typer.Option(min=0, help="The seed for the correctness tests' prompts and for --sample.")
    ] = None,
    save: Annotated[Path | None, typer.Option(help="Write the result and every reply to this new file.")] = None,
    compare: Annotated[
        Path | None, typer.Option(help="Fail if the score is worse than the one saved in this file.")
    ] = None,
    report: ReportFile = None,
) -> None:
    """Test that a running service answers correctly.

    Runs the proof (Rackrail's correctness tests, at long context and under load),
    and scores your own questions. Exits with status 1 if the service fails.
    """
    require_new(save)
    if report and report.resolve() in (file.resolve() for file in (questions, save, compare) if file):
        raise InputError(f"The report would replace {report}. Give it a name of its own.")
    require_writable(save, report)
    cluster = shared.cluster()
    result = run_evaluation(
        cluster,
        service,
        questions=questions,
        floor=floor,
        sample=sample,
        concurrency=concurrency,
        max_tokens=max_tokens,
        compare=compare,
        proof=proof,
        context=context,
        seed=seed,
        on_progress=print_stderr,
    )
    if save:
        write_output(save, json.dumps(result, indent=2) + "\n")
    shared.show(result, _show)
    if report:
        write_output(report, page_of(cluster, cluster.check_fabric(depth="packets"), evaluation=result))
    if not result["ok"]:
        raise typer.Exit(1)


def _show(result: Evaluation) -> None:
    console = render.new_console()
    for proof in result["proofs"]:
        console.print(f"{proof['name']}, release {proof['release']}, in {proof['seconds']:.0f} s", style="bold")
        render.proof(console, proof, "  ")
    if scored := result["questions"]:
        console.print(scored["file"], style="bold")
        console.print(*(f"  {line}" for line in score_lines(scored)), sep="\n")
        if scored["compared"]:
            console.print(f"  {comparison_line(scored['compared'])}")
        elif scored["floor"] is None:
            console.print("  The score was not judged. Give --floor or --compare to make it pass or fail.")
    for failure in result["failures"]:
        console.print(failure, style="red")
    for advice in dict.fromkeys(suspects_of(proof["fault"]) for proof in result["proofs"] if proof["fault"]):
        console.print(f"  {advice}")
    is_judged = result["proofs"] or (scored and (scored["compared"] or scored["floor"] is not None))
    if result["ok"] and is_judged:
        console.print(f"{result['service']} has passed.", style="green")
