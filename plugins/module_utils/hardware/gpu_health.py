"""The state of each GPU: from sysfs for AMD's, and from nvidia-smi for NVIDIA's."""

from __future__ import annotations

import re
import subprocess
from collections.abc import Sequence
from pathlib import Path
from typing import TypedDict

from ..base.system import attempt, read_line
from .machine import Machine

_FIELDS = (
    "pci.bus_id,vbios_version,memory.used,memory.total,utilization.gpu,mig.mode.current,"
    "ecc.errors.uncorrected.volatile.total"
)
_NEWER_FIELDS = "remapped_rows.pending,remapped_rows.failure,fabric.state,fabric.status"
_UNKNOWN_FIELD, _NOT_INSTALLED = 2, 127
_BROKEN = re.compile(r"requires reset|GPU is lost|Unknown Error", re.IGNORECASE)


class GpuState(TypedDict, total=False):
    """A key is missing, or None, where the GPU or its driver does not tell."""

    vbios: str | None
    memory_used: int | None
    memory_total: int | None
    busy_percent: int | None
    # AMD
    partition: str | None
    memory_partition: str | None
    bundle: str | None
    # NVIDIA
    error: str | None
    mig: str | None
    uncorrected: int | None
    remap_pending: str | None
    remap_failure: str | None
    fabric_state: str | None
    fabric_status: str | None


class GpuHealth(TypedDict):
    """`nvidia_smi` is its complaint, "" for none, or None if it did not run. `fabric_manager` is a unit's state."""

    gpus: dict[str, GpuState]
    nvidia_smi: str | None
    fabric_manager: str | None


def read_gpu_health(machine: Machine, root: Path = Path("/")) -> GpuHealth:
    functions, devices = machine["functions"], root / "sys/bus/pci/devices"
    gpus = {gpu["pci"]: _amd_state(devices / gpu["pci"]) for gpu in functions if gpu["driver"] == "amdgpu"}
    # With no driver loaded, nvidia-smi would load it.
    if not any(function["driver"] == "nvidia" for function in functions):
        return {"gpus": gpus, "nvidia_smi": None, "fabric_manager": None}
    done = _ask(["nvidia-smi", f"--query-gpu={_FIELDS},{_NEWER_FIELDS}", "--format=csv"], 60)
    if done.returncode == _UNKNOWN_FIELD:
        done = _ask(["nvidia-smi", f"--query-gpu={_FIELDS}", "--format=csv"], 60)
    said = [line for line in (done.stderr + "\n" + done.stdout).splitlines() if line and ", " not in line]
    complaint = " ".join(said)[:200] or f"it ended with status {done.returncode}"
    unit = _ask(["systemctl", "is-active", "nvidia-fabricmanager"], 10).stdout.strip()
    return {
        "gpus": {**gpus, **parse_nvidia_smi(done.stdout)},
        "nvidia_smi": None if done.returncode == _NOT_INSTALLED else complaint if done.returncode else "",
        "fabric_manager": unit or None,
    }


def parse_nvidia_smi(table: str) -> dict[str, GpuState]:
    """Read `--query-gpu` as CSV, with any fields in any order. Lines of complaint may stand among the rows."""
    rows = [line.split(", ") for line in table.splitlines()]
    names = next(([name.partition(" [")[0] for name in row] for row in rows if "pci.bus_id" in row), [])
    gpus: dict[str, GpuState] = {}
    for row in (row for row in rows if len(row) == len(names)):
        said = {name: value for name, value in zip(names, row) if not re.fullmatch(r"N/A|\[.*\]", value)}
        address = re.fullmatch(r"([0-9a-f]{4,8})(:\w\w:\w\w\.\d)", said.get("pci.bus_id", "").lower())
        if address:
            gpus[f"{int(address[1], 16):04x}{address[2]}"] = {
                "vbios": said.get("vbios_version"),
                "memory_used": _number(said.get("memory.used"), 2**20),
                "memory_total": _number(said.get("memory.total"), 2**20),
                "busy_percent": _number(said.get("utilization.gpu")),
                "error": next((value.strip("[]") for value in row if _BROKEN.search(value)), None),
                "mig": said.get("mig.mode.current"),
                "uncorrected": _number(said.get("ecc.errors.uncorrected.volatile.total")),
                "remap_pending": said.get("remapped_rows.pending"),
                "remap_failure": said.get("remapped_rows.failure"),
                "fabric_state": said.get("fabric.state"),
                "fabric_status": said.get("fabric.status"),
            }
    return gpus


def _amd_state(folder: Path) -> GpuState:
    return {
        "vbios": read_line(folder / "vbios_version"),
        "memory_used": _number(read_line(folder / "mem_info_vram_used")),
        "memory_total": _number(read_line(folder / "mem_info_vram_total")),
        "busy_percent": _number(read_line(folder / "gpu_busy_percent")),
        "partition": read_line(folder / "current_compute_partition"),
        "memory_partition": read_line(folder / "current_memory_partition"),
        "bundle": _bundle(read_line(folder / "fw_version/pldm_fw_version") or ""),
    }


def _bundle(word: str) -> str | None:
    """amd-smi's PLDM_BUNDLE, a field to each byte. Some guests show a meaningless number that starts with 00."""
    if not re.fullmatch(r"0x(?!00)[0-9a-f]{8}", word):
        return None
    return ".".join(f"{byte:02d}" for byte in bytes.fromhex(word[2:]))


def _number(text: str | None, unit: int = 1) -> int | None:
    found = re.match(r"\d+", text or "")
    return int(found[0]) * unit if found else None


def _ask(argv: Sequence[str], timeout: float) -> subprocess.CompletedProcess[str]:
    try:
        return attempt(argv, timeout)
    except OSError as error:
        return subprocess.CompletedProcess(argv, 126, "", f"it cannot be run ({error.strerror})")
