"""A load, what it measured, and the search for the highest load that meets a latency target."""

import math
import re
import secrets
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NotRequired, TypedDict

FORMAT = 1
MOST_AT_ONCE = 16384
_PERCENTILES = (50, 90, 99)
_LEAST_PROMPTS = 8


class Load(TypedDict):
    input_tokens: int
    output_tokens: int
    concurrency: int
    prompts: int
    seed: int


class Point(Load):
    """Rates are output tokens a second. `peak` is the best single second, and None before vLLM 0.11."""

    completed: int
    failed: int
    errors: list[str]
    seconds: float
    sustained: float
    peak: float | None
    ttft_ms: dict[str, float]
    tpot_ms: dict[str, float]


class Reference(TypedDict):
    peak_per_node: float
    source: str


class Preset(TypedDict):
    """An entry of data/loads.yml. Unless `prompts` is given, a load has `rounds` times its concurrency."""

    input_tokens: int
    output_tokens: int
    concurrency: list[int]
    rounds: int
    prompts: NotRequired[int]
    seed: NotRequired[int]
    reference: NotRequired[Reference]


class Benchmark(TypedDict):
    """`highest` is the greatest concurrency that met `target`, whose limits are on the 99th percentile."""

    format: int
    ok: bool
    service: str
    time: str
    replicas: list[list[str]]
    nodes: int
    serve: list[str]
    points: list[Point]
    reference: Reference | None
    target: dict[str, float]
    highest: int | None
    regressions: list[str]


def load_of(preset: Preset, concurrency: int, earlier: int) -> Load:
    """`earlier` counts the loads before it. Each gets a new seed, or its prompts would be in the prefix cache."""
    return {
        "input_tokens": preset["input_tokens"],
        "output_tokens": preset["output_tokens"],
        "concurrency": concurrency,
        "prompts": preset.get("prompts") or max(concurrency * preset["rounds"], _LEAST_PROMPTS),
        "seed": preset["seed"] + earlier if "seed" in preset else secrets.randbelow(2**31),
    }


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
        **load,
        "completed": completed,
        "failed": load["prompts"] - completed,
        "errors": list(dict.fromkeys([*errors, *cut])),
        "seconds": round(result["duration"], 2),
        "sustained": round(result["output_throughput"], 2),
        "peak": result.get("max_output_tokens_per_s"),
        "ttft_ms": latency("ttft"),
        "tpot_ms": latency("tpot"),
    }


def slowest(point: Point) -> dict[str, float]:
    return {"ttft_ms": point["ttft_ms"].get("p99", 0), "tpot_ms": point["tpot_ms"].get("p99", 0)}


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
