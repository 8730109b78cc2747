"""A benchmark as a table and a few sentences, for the terminal and the page alike."""

from rackrail.bench.figures import Benchmark


def rows(result: Benchmark) -> list[list[str]]:
    def percentiles(found: dict[str, float]) -> str:
        return " / ".join(f"{own:,.0f}" if own >= 100 else f"{own:.1f}" for own in found.values()) or "-"

    head = ["At once", "Requests", "Failed", "Tokens/s", "Peak", "TTFT ms, p50 / 90 / 99", "TPOT ms, p50 / 90 / 99"]
    return [
        head,
        *(
            [
                *map(str, (own["concurrency"], own["prompts"], own["failed"])),
                f"{own['sustained']:,.0f}",
                "-" if own["peak"] is None else f"{own['peak']:,.0f}",
                percentiles(own["ttft_ms"]),
                percentiles(own["tpot_ms"]),
            ]
            for own in result["points"]
        ),
    ]


def title(result: Benchmark) -> str:
    first, nodes = result["points"][0], result["nodes"]
    sizes = f"{first['input_tokens']} tokens in and {first['output_tokens']} out"
    return f"{result['service']} on {nodes} node{'s' * (nodes > 1)}, {sizes}"


def conclusions(result: Benchmark) -> list[str]:
    best, nodes = max(result["points"], key=lambda own: own["sustained"]), result["nodes"]
    peak = "" if best["peak"] is None else f", and {best['peak'] / nodes:,.0f} in the best second"
    said = [f"For each node: {best['sustained'] / nodes:,.0f} output tokens/s sustained{peak}."]
    if reference := result["reference"]:
        said.append(f"{reference['source']} is {reference['peak_per_node']:,.0f} in the best second.")
    if result["highest"]:
        said.append(f"The highest load that met {_target(result)} is {result['highest']} at once.")
    return said


def complaints(result: Benchmark) -> list[str]:
    said = [
        f"At concurrency {own['concurrency']}, {own['failed']} of {own['prompts']} requests failed: "
        f"{'; '.join(own['errors']) or 'the client gave no reason'}."
        for own in result["points"]
        if own["failed"]
    ]
    if result["target"] and not result["highest"]:
        said.append(f"No load met {_target(result)}.")
    return said + result["regressions"]


def _target(result: Benchmark) -> str:
    return "a p99 " + " and ".join(f"{name[:4].upper()} of {limit:g} ms" for name, limit in result["target"].items())
