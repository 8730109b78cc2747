"""A benchmark as a table and a few sentences, for the terminal and the page alike."""

from ansible_collections.rackrail.vllm.plugins.module_utils.contracts.release import EMBED, GENERATE, RERANK
from rackrail.bench.figures import LATENCIES, Benchmark, Point, latencies
from rackrail.bench.loads import WORKLOADS

_BUSY_CLIENT = 0.8


def figure(number: float | None) -> str:
    return "-" if number is None else f"{number:,.0f}" if number >= 100 else f"{number:.1f}"


def rate_name(result: Benchmark) -> str:
    unit = WORKLOADS[result["task"]].unit
    return f"output {unit}" if result["task"] == GENERATE else unit


def rows(result: Benchmark) -> list[list[str]]:
    cells = [_cells(point, WORKLOADS[result["task"]].unit) for point in result["points"]]
    return [list(cells[0]), *(list(row.values()) for row in cells)]


def _cells(point: Point, unit: str) -> dict[str, str]:
    cells = {"At once": str(point["concurrency"]), "Requests": str(point["prompts"]), "Failed": str(point["failed"])}
    if "requests_per_second" in point:
        cells["Requests/s"] = figure(point["requests_per_second"])
    cells[unit.capitalize()] = figure(point["sustained"])
    if "peak" in point:
        cells["Peak"] = figure(point["peak"])
    if "batch" in point:
        cells["Tokens/s"] = figure(point["input_tokens_per_second"])
    for name, percentiles in latencies(point).items():
        heading = LATENCIES[name][0].upper() + LATENCIES[name][1:]
        cells[f"{heading} ms, p50 / 90 / 99"] = " / ".join(map(figure, percentiles.values())) or "-"
    return cells


def title(result: Benchmark) -> str:
    first, nodes, task = result["points"][0], result["nodes"], result["task"]
    if task == GENERATE:
        sizes = f"{first['input_tokens']} tokens in and {first['output_tokens']} out"
    elif task in (EMBED, RERANK):
        texts = ("input" if task == EMBED else "document") + ("s" if first["batch"] > 1 else "")
        sizes = f"{first['batch']} {texts} of {first['input_tokens']} tokens in each request"
    else:
        sizes = "one recording in each request"
    return f"{result['service']} on {nodes} {'nodes' if nodes > 1 else 'node'}, {sizes}"


def conclusions(result: Benchmark) -> list[str]:
    best, nodes = max(result["points"], key=lambda point: point["sustained"]), result["nodes"]
    peak = f", and {figure(most / nodes)} in the best second" if (most := best.get("peak")) else ""
    sentences = [f"For each node: {figure(best['sustained'] / nodes)} {rate_name(result)} sustained{peak}."]
    if busy := [str(point["concurrency"]) for point in result["points"] if point.get("client_cpu", 0) > _BUSY_CLIENT]:
        sentences.append(
            f"At concurrency {', '.join(busy)} the client was busy, so the service may be faster than measured."
        )
    if reference := result["reference"]:
        sentences.append(f"{reference['source']} is {reference['peak_per_node']:,.0f} in the best second.")
    if result["highest"]:
        sentences.append(f"The highest load that met {_target(result)} is {result['highest']} at once.")
    return sentences


def complaints(result: Benchmark) -> list[str]:
    sentences = [
        f"At concurrency {point['concurrency']}, {point['failed']} of {point['prompts']} requests failed: "
        f"{'; '.join(point['errors']) or 'the client gave no reason'}."
        for point in result["points"]
        if point["failed"]
    ]
    if result["target"] and not result["highest"]:
        sentences.append(f"No load met {_target(result)}.")
    return sentences + result["regressions"]


def _target(result: Benchmark) -> str:
    return "a p99 " + " and ".join(f"{LATENCIES[name]} of {limit:g} ms" for name, limit in result["target"].items())
