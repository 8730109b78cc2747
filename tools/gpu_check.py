"""Runs the code that needs a GPU on this machine's own, and prints a report. It changes nothing.

It needs Python 3.11 with PyTorch and PyYAML, and no Docker, Ansible, root or network.
"""

import inspect
import json
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Mapping
from pathlib import Path
from types import ModuleType
from typing import NamedTuple, cast

from ansible_collections.rackrail.vllm.plugins.module_utils.discovery import Facts
from ansible_collections.rackrail.vllm.plugins.module_utils.hardware.gpus import Gpu, read_hardware
from ansible_collections.rackrail.vllm.plugins.module_utils.hardware.health import read_health
from ansible_collections.rackrail.vllm.plugins.module_utils.probes import burn, burn_program, in_engine
from ansible_collections.rackrail.vllm.plugins.module_utils.software.host_state import read_host_state
from ansible_collections.rackrail.vllm.plugins.module_utils.supervision.needs import short_of_memory
from ansible_collections.rackrail.vllm.plugins.plugin_utils.checks.report import make_report
from ansible_collections.rackrail.vllm.plugins.plugin_utils.components.registry import COMPONENTS
from ansible_collections.rackrail.vllm.plugins.plugin_utils.settings.inventory import (
    HostPatterns,
    InventoryHost,
    read_cluster,
)

_HOST = "this-machine"
_SECONDS, _BURN_SECONDS = 300, 20
_COUNT = "import torch; print(torch.cuda.device_count())"
# It keeps a third of the first GPU's memory until its input ends.
_HOLD = """
import sys, torch
held = torch.ones(torch.cuda.mem_get_info()[1] // 3, dtype=torch.uint8, device="cuda")
torch.cuda.synchronize()
print(flush=True)
sys.stdin.read()
"""


class Outcome(NamedTuple):
    status: str
    name: str
    found: str


def _judged(name: str, found: str, *, passed: bool) -> Outcome:
    return Outcome("pass" if passed else "fail", name, found)


def health(facts: Facts, burnt: burn.Burnt | None) -> Iterator[Outcome]:
    inventory = {_HOST: InventoryHost({"rackrail_services": {}}, _HOST, ".")}
    cluster = read_cluster(inventory, HostPatterns(lambda pattern: [pattern], lambda __: [_HOST]), COMPONENTS)
    report = make_report(cluster, {_HOST: {"facts": facts}}, burnt=burnt and {_HOST: burnt})["hosts"][_HOST]
    for finding in report["findings"]:
        if finding["status"] != "not_applicable":
            yield Outcome(finding["status"], finding["check"], finding["found"])
    yield from (Outcome("", "burn-in", f"{gpu}: {figures}") for gpu, figures in report.get("burn", {}).items())


def _run(
    module: ModuleType, request: Mapping[str, object], env: Mapping[str, str]
) -> "subprocess.CompletedProcess[str]":
    """One of the programs that a node runs in its engine, here under this Python."""
    with tempfile.TemporaryDirectory(prefix="rackrail-") as folder:
        program = Path(folder, "in_engine.py")
        program.write_text(inspect.getsource(module))
        program.with_suffix(".json").write_text(json.dumps({**request, "env": {**env, "HOME": folder}}))
        return subprocess.run([sys.executable, program], capture_output=True, text=True, check=False)


def burn_in(gpus: int) -> burn.Burnt:
    request = {"gpus": list(range(gpus)), "on_cpu": False, "seconds": _BURN_SECONDS}
    done = _run(burn_program, request, {"CUDA_DEVICE_ORDER": "PCI_BUS_ID"})
    return {
        "engine": sys.executable,
        "gpus": list(range(gpus)),
        "readings": burn.readings_in(done.stdout),
        "last": done.stderr[-400:],
        "vendor": None,
    }


def memory_wait(gpus: list[Gpu]) -> Outcome:
    """A supervisor must wait while another process has the memory, and go on once that has ended."""

    def awaited() -> list[str]:
        return list(short_of_memory({"vendor": gpus[0]["vendor"], "gpus": [gpu["pci"] for gpu in gpus], "share": 0.9}))

    if busy := awaited():
        return Outcome("fail", "memory wait", f"it already waits for {busy[0]}")
    with subprocess.Popen([sys.executable, "-c", _HOLD], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as holder:
        held = awaited() if holder.stdout and holder.stdout.readline() else []
    ended = time.monotonic()
    while (left := awaited()) and time.monotonic() < ended + 60:
        time.sleep(0.2)
    if not held:
        return Outcome("fail", "memory wait", "it saw no memory being held")
    after = "still does" if left else f"went on {time.monotonic() - ended:.1f} s after that was freed"
    return _judged("memory wait", f"it waited for {held[0]}, and {after}", passed=not left)


def all_reduce(backend: str, ranks: int) -> Outcome:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        port = listener.getsockname()[1]
    request = {"test": "all_reduce", "backend": backend, "nodes": 1, "node_rank": 0, "gpus": ranks}
    request |= {"head": "127.0.0.1", "port": port, "seconds": _SECONDS}
    done = _run(in_engine, request, {"NCCL_SOCKET_IFNAME": "lo", "GLOO_SOCKET_IFNAME": "lo"})
    said = [
        json.loads(line.removeprefix(in_engine.MARK)) for line in done.stdout.splitlines() if in_engine.MARK in line
    ]
    if done.returncode:
        return Outcome("fail", "all-reduce", " ".join(done.stderr.split())[-400:])
    right = sum(rank["wrong"] == 0 for rank in said)
    return _judged("all-reduce", f"{right} of {ranks} ranks got the right sum over {backend}", passed=right == ranks)


def outcomes(facts: Facts) -> Iterator[Outcome]:
    gpus = facts["hardware"]["gpus"]
    counted = subprocess.run([sys.executable, "-c", _COUNT], capture_output=True, text=True, check=False)
    count = int(counted.stdout) if counted.returncode == 0 else 0
    kinds = ", ".join(sorted({f"{gpu['vendor']} {gpu['architecture']}" for gpu in gpus}))
    seen = f"PyTorch sees {count}" if counted.returncode == 0 else f"{sys.executable} cannot import PyTorch"
    found = f"{len(gpus)} GPUs ({kinds}), driver {facts['hardware']['driver']}; {seen}"
    yield _judged("discovery", found, passed=count == len(gpus))
    yield from health(facts, burn_in(count) if count else None)
    if count:
        yield memory_wait(gpus)
        yield all_reduce("nccl", count)


def main() -> int:
    hardware = read_hardware()
    if not hardware["gpus"]:
        on_the_bus = len(hardware["gpus_on_the_bus"])
        print(f"No driver offers the {on_the_bus} GPUs on the bus" if on_the_bus else "This machine has no GPU", end="")
        print(", so nothing was tested.")
        return 1 if on_the_bus else 0
    host = read_host_state()
    facts = {"host": host, "health": read_health(host["machine"]), "hardware": hardware, "services": {}}
    has_failed = False
    for status, name, found in outcomes(cast("Facts", facts)):
        print(f"{status:5} {name:16} {found}", flush=True)
        has_failed |= status == "fail"
    return int(has_failed)


if __name__ == "__main__":
    sys.exit(main())
