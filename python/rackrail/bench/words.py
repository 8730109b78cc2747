"""A benchmark as a table and a few sentences, for the terminal and the page alike."""

from rackrail.bench.figures import Benchmark


def rows(result: Benchmark) -> list[list[str]]:
    def percentiles(found: dict[str, float]) -> str:
        return " / ".join(f"{ms:,.0f}" if ms >= 100 else f"{ms:.1f}" for ms in found.values()) or "-"

    table = [["At once", "Requests", "Failed", "Tokens/s", "Peak", "TTFT ms, p50 / 90 / 99", "TPOT ms, p50 / 90 / 99"]]
    for point in result["points"]:
        counts = map(str, (point["concurrency"], point["prompts"], point["failed"]))
        rates = f"{point['sustained']:,.0f}", "-" if point["peak"] is None else f"{point['peak']:,.0f}"
        table.append([*counts, *rates, percentiles(point["ttft_ms"]), percentiles(point["tpot_ms"])])
    return table


def title(result: Benchmark) -> str:
    first, nodes = result["points"][0], result["nodes"]
    sizes = f"{first['input_tokens']} tokens in and {first['output_tokens']} out"
    return f"{result['service']} on {nodes} {'nodes' if nodes > 1 else 'node'}, {sizes}"


def conclusions(result: Benchmark) -> list[str]:
    best, nodes = max(result["points"], key=lambda point: point["sustained"]), result["nodes"]
    peak = "" if best["peak"] is None else f", and {best['peak'] / nodes:,.0f} in the best second"
    sentences = [f"For each node: {best['sustained'] / nodes:,.0f} output tokens/s sustained{peak}."]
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
    return "a p99 " + " and ".join(f"{name[:4].upper()} of {limit:g} ms" for name, limit in result["target"].items())
