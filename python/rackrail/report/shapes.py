"""What the page draws, worked out: each GPU's owner, each port's shade, and the chart's coordinates."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from rackrail.bench.figures import Point, slowest
from rackrail.results import FabricReport, Plan

WIDTH, HEIGHT = 400, 200
_AXES = {
    "tpot_ms": "p99 of the time for each further token, ms",
    "ttft_ms": "p99 of the time to the first token, ms",
    "latency_ms": "p99 of the time for a request, ms",
}


@dataclass(frozen=True)
class Cell:
    """`shade` is from 0 to 1."""

    text: str
    kind: str
    note: str = ""
    shade: float = 1


@dataclass(frozen=True)
class Chart:
    """A tick is a position and its label, and a mark is two coordinates and the concurrency."""

    label: str
    across: list[tuple[float, str]]
    up: list[tuple[float, str]]
    marks: list[tuple[float, float, int]]


def gpu_owners(plan: Plan) -> dict[str, list[Cell]]:
    replicas = [replica for service in plan["services"].values() for replica in service["replicas"]]
    owners: dict[tuple[str, int], Cell] = {}
    for number, replica in enumerate(replicas):
        for node in replica["nodes"]:
            for gpu, rank in zip(node["gpus"], node["ranks"], strict=True):
                owners[node["host"], gpu] = Cell(replica["name"], f"owner{number % 4}", f"rank {rank}")
    for name, cluster in plan["ray_clusters"].items():
        owners |= {(node["host"], gpu): Cell(name, "ray", "Ray") for node in cluster["nodes"] for gpu in node["gpus"]}
    return {
        host: [owners.get((host, gpu), Cell("free", "untried")) for gpu in range(planned["gpu_count"] or 0)]
        for host, planned in plan["hosts"].items()
    }


def rails_and_marks(fabric: FabricReport) -> tuple[list[int], dict[tuple[str, int | None], str]]:
    """The rails' numbers, and the worst status that a finding gives each host's rail."""
    rails = sorted({port["rail"] or 0 for ports in fabric["ports"].values() for port in ports})
    worst_last = sorted(fabric["findings"], key=lambda finding: finding["status"] == "fail")
    return rails, {(port["host"], port["rail"]): found["status"] for found in worst_last for port in found["culprits"]}


def heat_map(fabric: FabricReport) -> tuple[list[int], dict[str, list[Cell]]]:
    """The rails, and each host's cell on each. A port is shaded against its link's rate."""
    rails, marks = rails_and_marks(fabric)
    rows = {}
    for host, ports in fabric["ports"].items():
        cells = {}
        for port in ports:
            mark, gbps = marks.get((host, port["rail"])), port["gbps"]
            text = " ".join(filter(None, (mark, "" if gbps is None else f"{gbps:.4g} Gb/s")))
            kind = mark or ("pass" if port["proven"] else "untried")
            shade = min(gbps / port["rate_gbps"], 1) if gbps is not None and port["rate_gbps"] else 1
            cells[port["rail"] or 0] = Cell(text or kind, kind, port["interface"] or port["device"] or "", shade)
        rows[host] = [cells.get(rail, Cell("-", "untried")) for rail in rails]
    return rails, rows


def charts(points: Sequence[Point]) -> list[Chart]:
    if not (done := [point for point in points if point["completed"]]):
        return []
    axes = {name: label for name, label in _AXES.items() if name in done[0]}
    return [_chart(label, done, [slowest(point)[name] for point in done]) for name, label in axes.items()]


def _chart(label: str, points: Sequence[Point], latencies: Sequence[float]) -> Chart:
    across, up = _ticks(max(latencies)), _ticks(max(point["sustained"] for point in points))
    return Chart(
        label,
        [(WIDTH * tick / across[-1], f"{tick:,g}") for tick in across],
        [(HEIGHT * (1 - tick / up[-1]), f"{tick:,g}") for tick in up],
        [
            (WIDTH * latency / across[-1], HEIGHT * (1 - point["sustained"] / up[-1]), point["concurrency"])
            for point, latency in zip(points, latencies, strict=True)
        ],
    )


def _ticks(highest: float) -> list[float]:
    rough = (highest or 1) / 5
    unit = 10.0 ** math.floor(math.log10(rough))
    step = next(unit * factor for factor in (1, 2, 5, 10) if unit * factor >= rough)
    return [step * number for number in range(math.floor((highest or 1) / step) + 2)]
