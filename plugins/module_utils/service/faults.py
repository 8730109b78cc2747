"""What the hardware watch finds now. It is kept in /run, since a reboot resets the counters behind it."""

from __future__ import annotations

import time
from collections.abc import Iterable, Sequence
from typing import TypedDict

from ..base import paths
from ..base.system import read_record, read_stored, record_text, replacing
from ..hardware.findings import Finding

RECORD = paths.RUNTIME / "hardware.json"
UNCOVERED = "no other replica"
_ACKNOWLEDGED = paths.RUNTIME / "hardware-acknowledged.json"


class Fault(TypedDict):
    """A finding, and when it was first made."""

    check: str
    device: str
    what: str
    is_fatal: bool
    since: float


class Faults(TypedDict):
    """`obstacle` says why the node has not been drained for them."""

    found: list[Fault]
    obstacle: str | None


def read() -> Faults:
    record = read_stored(RECORD, Faults)
    return {"found": record["found"], "obstacle": record["obstacle"]} if record else {"found": [], "obstacle": None}


def write(found: Iterable[Finding], obstacle: str | None) -> None:
    """A count that goes on rising is still the same fault, and keeps its age."""
    began = {(fault["check"], fault["device"], fault["is_fatal"]): fault["since"] for fault in read()["found"]}
    listed = [
        {**one._asdict(), "since": began.get((one.check, one.device, one.is_fatal), time.time())} for one in found
    ]
    with replacing(RECORD) as draft:
        draft.write_text(record_text({"found": listed, "obstacle": obstacle}))


def finding_of(fault: Fault) -> Finding:
    return Finding(fault["check"], fault["device"], fault["what"], fault["is_fatal"])


def acknowledge() -> None:
    """The operator has put the node back as it is, so only something new may drain it again."""
    if found := read()["found"]:
        _ACKNOWLEDGED.write_text(record_text({"found": found}))


def unacknowledged(record: Faults) -> list[Fault]:
    """Of the fatal ones."""
    known = (read_record(_ACKNOWLEDGED) or {}).get("found", [])
    return [fault for fault in record["found"] if fault["is_fatal"] and fault not in known]


def needs_a_spare() -> bool:
    """Whether the node would have been drained, but for a replica that has no cover."""
    return (read()["obstacle"] or "").startswith(UNCOVERED)


def ages(found: Sequence[Fault]) -> dict[str, float]:
    return {fault["check"]: time.time() - fault["since"] for fault in found}


def told(found: Sequence[Fault]) -> str:
    return "; ".join(f"{fault['what']} on {fault['device']}" for fault in found)
