"""`rackrail tune`."""

import signal
import sys
from pathlib import Path
from typing import Annotated, Any

import typer
import yaml

from rackrail.bench.figures import MOST_AT_ONCE
from rackrail.cli.options import Batch, InputTokens, LatencyMs, OutputTokens, Service, Shared, print_stderr
from rackrail.errors import InputError
from rackrail.outputs import require_writable
from rackrail.tune import words
from rackrail.tune.running import run_tune


def tune(
    shared: Shared,
    service: Service = None,
    minutes: Annotated[float, typer.Option(min=1, help="The time budget for tuning, in minutes.")] = 120,
    preset: Annotated[str | None, typer.Option(help="A predefined load to tune for, as in `rackrail bench`.")] = None,
    concurrency: Annotated[
        int | None,
        typer.Option(
            "--concurrency",
            "-c",
            min=1,
            max=MOST_AT_ONCE,
            help="The number of concurrent requests to tune for. By default, 64.",
        ),
    ] = None,
    input_tokens: InputTokens = None,
    output_tokens: OutputTokens = None,
    batch: Batch = None,
    prompts: Annotated[
        int | None, typer.Option(min=1, help="Requests in each measurement. By default, as in `rackrail bench`.")
    ] = None,
    ttft_ms: Annotated[float | None, typer.Option(min=0.001, help="A limit on the p99 time to first token.")] = None,
    tpot_ms: Annotated[float | None, typer.Option(min=0.001, help="A limit on the p99 time per output token.")] = None,
    latency_ms: LatencyMs = None,
    flag: Annotated[
        list[str] | None, typer.Option(help="A vLLM flag and the values to try, such as kv-cache-dtype=auto,fp8.")
    ] = None,
    layouts: Annotated[bool, typer.Option(help="Also try the other parallel layouts that the planner finds.")] = True,
    folder: Annotated[
        Path, typer.Option(help="The folder in which trials are recorded, so that tuning can be resumed.")
    ] = Path(),
    yes: Annotated[bool, typer.Option("--yes", "-y", help="Restart a running service without asking.")] = False,
) -> None:
    """Find the fastest layout and batching flags for a service.

    Tries them on the real cluster, and prints the fastest as YAML for the
    inventory.
    """
    flags = dict(map(_values_of, flag or ()))
    require_writable(folder / "tune.json")

    def ask(name: str) -> bool:
        question = f"{name} is running. Restart it for each trial, for about {minutes:g} minutes?"
        return yes or (sys.stdin.isatty() and typer.confirm(question, err=True))

    # So that the service is put back after a kill or a lost terminal, as after Ctrl-C. Under nohup it goes on.
    for ending in (signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(ending) != signal.SIG_IGN:
            signal.signal(ending, signal.default_int_handler)
    result = run_tune(
        shared.cluster(),
        service,
        minutes=minutes,
        preset=preset,
        concurrency=concurrency,
        input_tokens=input_tokens,
        output_tokens=output_tokens,
        batch=batch,
        prompts=prompts,
        ttft_ms=ttft_ms,
        tpot_ms=tpot_ms,
        latency_ms=latency_ms,
        flags=flags,
        layouts=layouts,
        folder=folder,
        may_interrupt=ask,
        on_progress=print_stderr,
    )
    shared.show(result, lambda tuning: print(words.summary(tuning), end=""))


def _values_of(given: str) -> tuple[str, list[Any]]:
    name, _, listed = given.partition("=")
    try:
        values = yaml.safe_load(f"[{listed}]")
    except yaml.YAMLError:
        values = None
    if not (name and values and isinstance(values, list)):
        raise InputError(f"{given!r} is not a flag with values. Write it like --flag max-num-seqs=64,256.")
    return name, values
