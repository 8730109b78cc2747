"""`rackrail bench`."""

import json
import re
from pathlib import Path
from typing import Annotated

import typer

from rackrail.bench import words
from rackrail.bench.loads import Load
from rackrail.bench.running import run_bench
from rackrail.cli import render
from rackrail.cli.options import (
    Batch,
    GatewayKey,
    InputTokens,
    LatencyMs,
    OutputTokens,
    ReportFile,
    Service,
    Shared,
    print_json,
    print_stderr,
)
from rackrail.errors import InputError
from rackrail.outputs import require_new, require_writable, write_output
from rackrail.report.page import page_of


def bench(
    shared: Shared,
    service: Service = None,
    preset: Annotated[
        str | None, typer.Option(help="A predefined load. amd-decode is the benchmark from AMD's guide.")
    ] = None,
    concurrency: Annotated[
        str,
        typer.Option("--concurrency", "-c", help="Concurrent requests, such as 1,8,64. Each value is one measurement."),
    ] = "",
    input_tokens: InputTokens = None,
    output_tokens: OutputTokens = None,
    batch: Batch = None,
    prompts: Annotated[
        int | None, typer.Option(min=1, help="Requests in each measurement. By default, a multiple of the concurrency.")
    ] = None,
    ttft_ms: Annotated[float | None, typer.Option(min=0.001, help="A target for the p99 time to first token.")] = None,
    tpot_ms: Annotated[
        float | None, typer.Option(min=0.001, help="A target for the p99 time per output token.")
    ] = None,
    latency_ms: LatencyMs = None,
    save: Annotated[Path | None, typer.Option(help="Write the result to this new file, as JSON.")] = None,
    compare: Annotated[
        Path | None, typer.Option(help="Repeat the benchmark saved in this file, and fail if the new result is worse.")
    ] = None,
    tolerance: Annotated[
        float, typer.Option(min=0, max=0.99, help="With --compare: the fraction by which the result may be worse.")
    ] = 0.1,
    gateway_key: GatewayKey = None,
    report: ReportFile = None,
) -> None:
    """Measure a service's throughput and latency.

    Exits with status 1 if a request fails or a target is missed.
    """
    if not re.fullmatch(r"[0-9, ]*", concurrency):
        raise InputError(f"{concurrency!r} is not a list of numbers. Write it like 1,8,64.")
    require_new(save)
    require_writable(save, report)
    cluster = shared.cluster()

    def announce(load: Load) -> None:
        print_stderr(f"{load['prompts']} requests, {load['concurrency']} at once ...")

    result = run_bench(
        cluster,
        service,
        preset=preset,
        concurrency=[int(number) for number in re.findall("[0-9]+", concurrency)],
        input_tokens=input_tokens,
        output_tokens=output_tokens,
        batch=batch,
        prompts=prompts,
        ttft_ms=ttft_ms,
        tpot_ms=tpot_ms,
        latency_ms=latency_ms,
        compare=compare,
        tolerance=tolerance,
        gateway_key=gateway_key,
        on_load=announce,
    )
    if shared.as_json:
        print_json(result)
    else:
        console = render.new_console()
        console.print(words.title(result), style="bold")
        render.table(console, words.rows(result))
        console.print(*words.conclusions(result), sep="\n")
        for complaint in words.complaints(result):
            console.print(complaint, style="red")
    if save:
        write_output(save, json.dumps(result, indent=2) + "\n")
    if report:
        write_output(report, page_of(cluster, cluster.check_fabric(depth="packets"), result))
    if not result["ok"]:
        raise typer.Exit(1)
