"""Runs under the engine's Python, from a copy that has its request beside it. It runs nothing else of Rackrail's."""

# A program, not a module: it prints and exits.
# pylint: disable=ansible-bad-function

from __future__ import annotations

import contextlib
import ctypes
import datetime
import json
import multiprocessing
import multiprocessing.connection
import os
import resource
import signal
import socket
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from .jobs import EngineRequest

MARK = "rackrail-result "
# More than any default limit on locked memory.
_REGION_BYTES = 2**27
_LOCAL_AND_REMOTE_WRITE = 3
# Enough for NCCL to use every channel.
_ELEMENTS = 2**23
_MEETING_SECONDS = 300


def say(**result: Any) -> None:
    """In one write, so that no other rank's output gets into the line."""
    os.write(1, f"\n{MARK}{json.dumps(result)}\n".encode())


def verbs(request: EngineRequest) -> None:
    try:
        library = ctypes.CDLL("libibverbs.so.1", use_errno=True)
    except OSError:
        say(library=False)
        return

    def call(name: str, *arguments: Any) -> ctypes.c_void_p:
        function = getattr(library, f"ibv_{name}")
        function.restype = ctypes.c_void_p
        return ctypes.c_void_p(function(*arguments))

    def attempt(device: ctypes.c_void_p) -> tuple[str, str] | None:
        if not (context := call("open_device", device)):
            return "open", os.strerror(ctypes.get_errno())
        if not (domain := call("alloc_pd", context)) or not call("create_cq", context, 16, None, None, 0):
            return "use", os.strerror(ctypes.get_errno())
        if not (region := call("reg_mr", domain, memory, ctypes.c_size_t(_REGION_BYTES), _LOCAL_AND_REMOTE_WRITE)):
            return "register", os.strerror(ctypes.get_errno())
        call("dereg_mr", region)
        return None

    count, memory = ctypes.c_int(0), ctypes.create_string_buffer(_REGION_BYTES)
    listed = ctypes.cast(call("get_device_list", ctypes.byref(count)), ctypes.POINTER(ctypes.c_void_p))
    found = map(ctypes.c_void_p, listed[: count.value] if listed else [])
    devices = {ctypes.string_at(call("get_device_name", device)).decode(): device for device in found}
    faults = {name: attempt(devices[name]) if name in devices else ("find", "") for name in request["devices"]}
    say(library=True, faults=faults, memlock=resource.getrlimit(resource.RLIMIT_MEMLOCK)[0])


def all_reduce(request: EngineRequest) -> None:
    # Imported once, before the fork. No GPU is touched until after it.
    import torch.distributed  # noqa: F401, PLC0415

    context = multiprocessing.get_context("fork")
    ranks = [context.Process(target=_rank, args=(request, gpu), daemon=True) for gpu in range(request["gpus"])]
    for rank in ranks:
        rank.start()
    while running := [rank.sentinel for rank in ranks if rank.exitcode is None]:
        multiprocessing.connection.wait(running)
        if any(rank.exitcode for rank in ranks):
            break
    sys.exit(any(rank.exitcode != 0 for rank in ranks))


def _rank(request: EngineRequest, gpu: int) -> None:
    import torch  # noqa: PLC0415
    from torch import distributed  # noqa: PLC0415

    rank, world = request["node_rank"] * request["gpus"] + gpu, request["nodes"] * request["gpus"]
    device = "cpu" if request["backend"] == "gloo" else f"cuda:{gpu}"
    if device != "cpu":
        torch.cuda.set_device(gpu)
    patience = datetime.timedelta(seconds=min(_MEETING_SECONDS, request["seconds"] / 2))
    meeting = f"tcp://{request['head']}:{request['port']}"
    distributed.init_process_group(request["backend"], meeting, patience, world, rank)
    # Integers add exactly, and no two elements or ranks are alike.
    base = torch.arange(_ELEMENTS, dtype=torch.int64, device=device)
    total = base + rank
    distributed.all_reduce(total)
    wrong = int((total != base * world + sum(range(world))).sum())
    say(rank=rank, wrong=wrong, sources=_sources(request["port"]) if device == "cpu" else [])
    distributed.barrier()
    distributed.destroy_process_group()


def _sources(meeting_port: int) -> list[str]:
    """The addresses from which this process is connected to other nodes. Gloo itself does not tell."""
    found = set()
    for number in Path("/proc/self/fd").iterdir():
        with contextlib.suppress(OSError, ValueError):
            if number.readlink().name.startswith("socket:"):
                with socket.socket(fileno=os.dup(int(number.name))) as channel:
                    if channel.family not in (socket.AF_INET, socket.AF_INET6):
                        continue
                    (local, local_port), (peer, peer_port) = channel.getsockname()[:2], channel.getpeername()[:2]
                if local != peer and meeting_port not in (local_port, peer_port):
                    found.add(local.removeprefix("::ffff:"))
    return sorted(found)


def mori(request: EngineRequest) -> None:
    script = Path(request["script"])
    if not script.is_file():
        say(script=False)
        return
    # The test imports helpers from the top of MoRI's source.
    top = next((folder.parent for folder in script.parents if folder.name == "examples"), script.parent)
    os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, (os.environ.get("PYTHONPATH"), str(top))))
    os.environ["GPU_PER_NODE"] = str(request["gpus"])
    torchrun = [sys.executable, "-m", "torch.distributed.run", "--nproc_per_node=1"]
    torchrun += [f"--nnodes={request['nodes']}", f"--node_rank={request['node_rank']}"]
    torchrun += [f"--master_addr={request['head']}", f"--master_port={request['port']}"]
    os.execv(sys.executable, [*torchrun, str(script), "--cmd", "bench", "--kernel-type", "v1"])


if __name__ == "__main__":
    _request = json.loads(Path(__file__).with_suffix(".json").read_text())
    # A container outlives the client that systemd ends.
    signal.alarm(_request["seconds"] + 10)
    if sys.argv[1:] != ["ready"]:
        # The loader and Python read their paths only as they start.
        _path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
        os.execve(sys.executable, [sys.executable, __file__, "ready"], {**os.environ, "PATH": _path, **_request["env"]})
    os.chdir(os.environ["HOME"])
    {"verbs": verbs, "all_reduce": all_reduce, "mori": mori}[_request["test"]](_request)
