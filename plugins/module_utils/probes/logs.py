"""Reading what ib_write_bw, NCCL and MoRI's test print."""

from __future__ import annotations

import re

_PERFTEST_TROUBLE = re.compile(
    r"Couldn't|Failed|Unable|[Ee]rror|not found|not installed|No such|no answer|[Uu]nrecognized|[Uu]nsupported"
)
_MORI_COLUMNS = {"RDMA": "rdma", "XGMI": "xgmi", "Latency": "latency_us"}


def average_gbps(text: str) -> float | None:
    """That of the largest message. perftest's JSON has no unit, and older builds write it wrongly."""
    header, __, table = text.partition(" #bytes")[2].partition("\n")
    rows = re.findall(r"^ *\d+\s+\d+\s+[\d.]+\s+([\d.]+)\s+[\d.]+\s*$", table, re.MULTILINE)
    return float(rows[-1]) if rows and "average[Gb/sec]" in header else None


def perftest_error(text: str) -> str | None:
    return next((" ".join(line.split()) for line in text.splitlines() if _PERFTEST_TROUBLE.search(line)), None)


def cannot_register(text: str) -> bool:
    """A kernel without dma-buf gets only "Failed to init memory"."""
    return bool(re.search(r"Couldn't (?:allocate|register) MR|failed to (?:create mr|init memory)", text, re.I))


def cannot_open_gpu(text: str) -> bool:
    return re.search(r"Couldn't init\w* (?:ROCm|GPU)", text) is not None


def nccl_transports(text: str) -> tuple[list[str], bool | None]:
    """The networks that NCCL or RCCL connected through, and whether GPU memory went straight to the NICs."""
    channels = re.findall(r"via NET/([^/\n]+)/(\S+)", text)
    if channels:
        return sorted({name for name, __ in channels}), any("GDRDMA" in rest for __, rest in channels)
    return sorted({name.strip() for name in re.findall(r"NCCL INFO Using network (.+)", text)}), None


def mori_averages(text: str) -> dict[str, dict[str, float]]:
    """The average GB/s and latency of `dispatch` and of `combine`."""
    figures: dict[str, dict[str, float]] = {}
    phase, columns = None, list[str]()
    for line in text.splitlines():
        cells = [cell.strip() for cell in line.split("|")[1:-1]]
        if title := re.match(r"(Dispatch|Combine) Performance", "".join(cells)):
            phase = title[1].lower()
        elif cells[:1] == ["Metrics"]:
            columns = [cell.partition(" ")[0] for cell in cells]
        elif cells[:1] == ["Average"] and phase:
            known = [(name, cell) for name, cell in zip(columns, cells) if name in _MORI_COLUMNS]
            figures[phase] = {_MORI_COLUMNS[name]: float(cell) for name, cell in known if re.fullmatch(r"[\d.]+", cell)}
    return figures
