"""The state of each GPU: from sysfs for AMD's, and from nvidia-smi for NVIDIA's."""

from __future__ import annotations

import re
import subprocess
import time
from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TypedDict

from ..base.system import attempt, read_line
from . import amd_health
from .machine import Machine

_FIELDS = (
    "pci.bus_id,vbios_version,memory.used,memory.total,utilization.gpu,mig.mode.current,"
    "ecc.errors.uncorrected.volatile.total,ecc.errors.corrected.volatile.total,temperature.gpu,"
    "clocks_throttle_reasons.sw_thermal_slowdown,clocks_throttle_reasons.hw_thermal_slowdown,"
    "clocks_throttle_reasons.hw_power_brake_slowdown"
)
_NEWER_FIELDS = "remapped_rows.pending,remapped_rows.failure,fabric.state,fabric.status,temperature.gpu.tlimit"
# Each of these cuts the clock by half or more.
_BRAKES = {"hw_thermal_slowdown": "braked for heat", "hw_power_brake_slowdown": "braked by its power supply"}
# The throttling counters tick once a millisecond.
_SAMPLE_SECONDS = 0.1
# A driver alone uses far less of the memory.
NOTABLE_FRACTION = 0.02
_BUSY_PERCENT = 10
_UNKNOWN_FIELD, _NOT_INSTALLED = 2, 127
_BROKEN = re.compile(r"requires reset|GPU is lost|Unknown Error", re.IGNORECASE)


class GpuState(TypedDict, total=False):
    """A key is missing, or None, where the GPU or its driver does not tell.

    `heat_margin` is in degrees below the point at which it slows down. `throttling` says why it does so now.
    `alarm` is for worse. `bad_pages` counts them by their flag. The links are XGMI's or NVLink's.
    """

    vbios: str | None
    memory_used: int | None
    memory_total: int | None
    busy_percent: int | None
    uncorrected: int | None
    corrected: int | None
    temperature: int | None
    heat_margin: int | None
    throttling: list[str]
    alarm: str | None
    links_up: list[int] | None
    links_down: list[int] | None
    # AMD
    bad_pages: dict[str, int]
    partition: str | None
    memory_partition: str | None
    bundle: str | None
    # NVIDIA
    error: str | None
    mig: str | None
    remap_pending: str | None
    remap_failure: str | None
    fabric_state: str | None
    fabric_status: str | None


class GpuHealth(TypedDict):
    """`nvidia_smi` is its complaint, "" for none, or None if it did not run. `fabric_manager` is a unit's state."""

    gpus: dict[str, GpuState]
    nvidia_smi: str | None
    fabric_manager: str | None


def is_in_use(state: GpuState) -> bool:
    holds_memory = (state.get("memory_used") or 0) > (state.get("memory_total") or 0) * NOTABLE_FRACTION
    return holds_memory or (state.get("busy_percent") or 0) > _BUSY_PERCENT


def read_gpu_health(machine: Machine, root: Path = Path("/")) -> GpuHealth:
    functions, devices = machine["functions"], root / "sys/bus/pci/devices"
    gpus = _amd_states([devices / gpu["pci"] for gpu in functions if gpu["driver"] == "amdgpu"])
    # With no driver loaded, nvidia-smi would load it.
    if not any(function["driver"] == "nvidia" for function in functions):
        return {"gpus": gpus, "nvidia_smi": None, "fabric_manager": None}
    done = _ask(["nvidia-smi", f"--query-gpu={_FIELDS},{_NEWER_FIELDS}", "--format=csv"], 60)
    if done.returncode == _UNKNOWN_FIELD:
        done = _ask(["nvidia-smi", f"--query-gpu={_FIELDS}", "--format=csv"], 60)
    said = [line for line in (done.stderr + "\n" + done.stdout).splitlines() if line and ", " not in line]
    complaint = " ".join(said)[:200] or f"it ended with status {done.returncode}"
    unit = _ask(["systemctl", "is-active", "nvidia-fabricmanager"], 10).stdout.strip()
    nvidia = parse_nvidia_smi(done.stdout)
    # It lists the GPUs in the table's order, and by no address.
    links = parse_nvlinks(_ask(["nvidia-smi", "nvlink", "--status"], 60).stdout) if len(nvidia) > 1 else []
    has_switch = any(function["kind"] == "nvswitch" for function in functions)
    for state, of_gpu in zip(nvidia.values(), links if len(links) == len(nvidia) else ()):
        # Behind a switch every GPU has links, unless MIG has turned them off.
        is_linked = (has_switch or state.get("fabric_state")) and state.get("mig") != "Enabled"
        state.update(of_gpu or (GpuState(links_up=[], links_down=[]) if is_linked else GpuState()))
    return {
        "gpus": {**gpus, **nvidia},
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
        # Newer drivers take clocks_throttle_reasons, and answer with clocks_event_reasons.
        slowdowns = {name.rpartition(".")[2] for name, value in said.items() if value == "Active"}
        if address:
            gpus[f"{int(address[1], 16):04x}{address[2]}"] = {
                "vbios": said.get("vbios_version"),
                "memory_used": _number(said.get("memory.used"), 2**20),
                "memory_total": _number(said.get("memory.total"), 2**20),
                "busy_percent": _number(said.get("utilization.gpu")),
                "error": next((value.strip("[]") for value in row if _BROKEN.search(value)), None),
                "mig": said.get("mig.mode.current"),
                "uncorrected": _number(said.get("ecc.errors.uncorrected.volatile.total")),
                "corrected": _number(said.get("ecc.errors.corrected.volatile.total")),
                "temperature": _number(said.get("temperature.gpu")),
                "heat_margin": _number(said.get("temperature.gpu.tlimit")),
                "throttling": ["heat"] if "sw_thermal_slowdown" in slowdowns else [],
                "alarm": next((text for name, text in _BRAKES.items() if name in slowdowns), None),
                "remap_pending": said.get("remapped_rows.pending"),
                "remap_failure": said.get("remapped_rows.failure"),
                "fabric_state": said.get("fabric.state"),
                "fabric_status": said.get("fabric.status"),
            }
    return gpus


def parse_nvlinks(listing: str) -> list[GpuState]:
    """Read `nvlink --status`, GPU by GPU. One with no bridge lists no link at all."""
    states: list[GpuState] = []
    for of_gpu in re.split(r"^GPU \d+:.*", listing, flags=re.MULTILINE)[1:]:
        links = {int(number): "GB/s" in state for number, state in re.findall(r"Link (\d+): (.*)", of_gpu)}
        up, down = ([number for number, is_up in links.items() if is_up == meant] for meant in (True, False))
        states.append({"links_up": up, "links_down": down} if up else {})
    return states


def _amd_states(folders: Sequence[Path]) -> dict[str, GpuState]:
    before = {folder: amd_health.read_metrics(folder).throttled for folder in folders}
    if any(any(counters.values()) for counters in before.values()):
        time.sleep(_SAMPLE_SECONDS)
    return {folder.name: _amd_state(folder, before[folder]) for folder in folders}


def _amd_state(folder: Path, throttled_before: Mapping[str, int]) -> GpuState:
    errors, metrics = amd_health.read_error_counts(folder) or {}, amd_health.read_metrics(folder)
    temperature, margin = amd_health.read_temperatures(folder)
    return {
        "uncorrected": errors.get("ue"),
        "corrected": errors.get("ce"),
        "bad_pages": dict(Counter(amd_health.read_bad_pages(folder))),
        "temperature": temperature,
        "heat_margin": margin,
        "throttling": [
            cause for cause, count in metrics.throttled.items() if count > throttled_before.get(cause, count)
        ],
        "alarm": "at its critical temperature" if margin is not None and margin <= 0 else None,
        "links_up": metrics.links_up,
        "links_down": metrics.links_down,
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
    found = re.match(r"-?\d+", text or "")
    return int(found[0]) * unit if found else None


def _ask(argv: Sequence[str], timeout: float) -> subprocess.CompletedProcess[str]:
    try:
        return attempt(argv, timeout)
    except OSError as error:
        return subprocess.CompletedProcess(argv, 126, "", f"it cannot be run ({error.strerror})")
