"""What a load measured, and the search for the highest load that meets a latency target."""

import math
import re
from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypedDict, cast

from ansible_collections.rackrail.vllm.plugins.module_utils.contracts.release import Task
from rackrail.bench.loads import Load, Reference
from rackrail.bench.task_client import Result

FORMAT = 1
MOST_AT_ONCE = 16384
LATENCIES = {"ttft_ms": "TTFT", "tpot_ms": "TPOT", "latency_ms": "latency"}
_PERCENTILES = (50, 90, 99)


class _OfGeneration(TypedDict, total=False):
    """`peak` is the output tokens of the best single second, and None before vLLM 0.11."""

    peak: float | None
    ttft_ms: dict[str, float]
    tpot_ms: dict[str, float]


class _OfOtherTasks(TypedDict, total=False):
    """`client_cpu` is the share of one core that the client took. It cannot use much more than one."""

    requests_per_second: float
    input_tokens_per_second: float | None
    latency_ms: dict[str, float]
    client_cpu: float


class Point(Load, _OfGeneration, _OfOtherTasks):
    """`sustained` is for each second of the whole run: output tokens, inputs, documents or seconds of audio."""

    completed: int
    failed: int
    errors: list[str]
    seconds: float
    sustained: float


class Benchmark(TypedDict):
    """`highest` is the greatest concurrency that met `target`, whose limits are on the 99th percentile."""

    format: int
    ok: bool
    service: str
    task: Task
    time: str
    replicas: list[list[str]]
    nodes: int
    serve: list[str]
    points: list[Point]
    reference: Reference | None
    target: dict[str, float]
    highest: int | None
    regressions: list[str]


def flags_of(load: Load, served_name: str) -> list[str]:
    options = {
        "served-model-name": served_name,
        "dataset-name": "random",
        "random-input-len": load["input_tokens"],
        "random-output-len": load["output_tokens"],
        "max-concurrency": load["concurrency"],
        "num-prompts": load["prompts"],
        "seed": load["seed"],
        "percentile-metrics": "ttft,tpot",
        "metric-percentiles": ",".join(map(str, _PERCENTILES)),
    }
    return [*(f"--{name}={value}" for name, value in options.items()), "--ignore-eos", "--disable-tqdm"]


def errors_in(lines: Sequence[str]) -> list[str]:
    """Why the client says that requests failed. For a broken connection it prints a traceback, which ends in why."""
    found: list[str] = []
    for line in lines:
        if error := re.match(r"Error \d+: (.*)", line):
            found.append(error[1])
        elif found and found[-1].startswith("Traceback") and line[:1].strip():
            found[-1] = line
    return found


def point_of(load: Load, result: Mapping[str, Any], errors: Sequence[str]) -> Point:
    """Older clients do not count failures, and every one reports success when all requests have failed."""

    def latency(name: str) -> dict[str, float]:
        return {f"p{rank}": round(result[f"p{rank}_{name}_ms"], 2) for rank in _PERCENTILES if result["completed"]}

    # The client takes a stream that ends early for a success. Every answer has one length, so the sum shows it.
    lacking = max(result["completed"] * load["output_tokens"] - result["total_output_tokens"], 0)
    completed = result["completed"] - math.ceil(lacking / load["output_tokens"])
    cut = [f"answers were cut short, by {lacking} tokens in all"] if lacking else []
    return {
        **cast("Point", load),
        "completed": completed,
        "failed": load["prompts"] - completed,
        "errors": list(dict.fromkeys([*errors, *cut])),
        "seconds": round(result["duration"], 2),
        "sustained": round(result["output_throughput"], 2),
        "peak": result.get("max_output_tokens_per_s"),
        "ttft_ms": latency("ttft"),
        "tpot_ms": latency("tpot"),
    }


def task_point_of(load: Load, result: Result) -> Point:
    ordered, seconds = sorted(result["latencies"]), result["seconds"]
    places = {f"p{rank}": math.ceil(len(ordered) * rank / 100) - 1 for rank in _PERCENTILES if ordered}
    point: Point = {
        **cast("Point", load),
        "completed": len(ordered),
        "failed": load["prompts"] - len(ordered),
        "errors": result["errors"],
        "seconds": round(seconds, 2),
        "sustained": round(len(ordered) * result["amount"] / seconds, 2),
        "requests_per_second": round(len(ordered) / seconds, 2),
        "input_tokens_per_second": None,
        "latency_ms": {name: round(1000 * ordered[place], 2) for name, place in places.items()},
        "client_cpu": round(result["cpu_seconds"] / seconds, 2),
    }
    if "input_tokens" in load:
        point["input_tokens"] = result["input_tokens"]
        point["input_tokens_per_second"] = round(result["tokens"] / seconds, 2) or None
    return point


def latencies(point: Point) -> dict[str, dict[str, float]]:
    """The percentiles of each latency that its task has."""
    return {name: cast("Mapping[str, Any]", point)[name] for name in LATENCIES if name in point}


def slowest(point: Point) -> dict[str, float]:
    return {name: percentiles.get("p99", 0) for name, percentiles in latencies(point).items()}


def meets(point: Point, target: Mapping[str, float]) -> bool:
    return not point["failed"] and all(slowest(point)[name] <= limit for name, limit in target.items())


def search(is_met: Callable[[int], bool]) -> None:
    """Try loads until the highest that meets the target is known to within an eighth."""
    met, missed = 0, 1
    while missed <= MOST_AT_ONCE and is_met(missed):
        met, missed = missed, missed * 4
    while met < MOST_AT_ONCE and missed - met > max(met // 8, 1):
        middle = (met + missed) // 2
        met, missed = (middle, missed) if is_met(middle) else (met, middle)
