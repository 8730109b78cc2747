"""Runs under the engine's Python, from a copy that has its request beside it. It needs PyTorch, and nothing of ours.

Each GPU has a process of its own, so that a crash or a hang is traced to it. It only measures.
"""

# A program, not a module: it prints and exits.
# pylint: disable=ansible-bad-function

from __future__ import annotations

import itertools
import json
import multiprocessing
import os
import signal
import statistics
import sys
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, TypedDict

MARK = "rackrail-result "
# For PyTorch to load, and for the tests of memory or of copies.
GRACE_SECONDS = 300
_MOST_MEMORY = 0.9
_TIMED_TOGETHER = 4
# The status of a process that has said why it failed.
_REPORTED = 90


class Request(TypedDict):
    """`gpus` are the runtime's numbers. `on_cpu`, each stands for a process, and the sizes are small."""

    gpus: list[int]
    on_cpu: bool
    seconds: int
    env: dict[str, str]


def say(**result: Any) -> None:
    """In one write, so that no other process's output gets into the line."""
    os.write(1, f"\n{MARK}{json.dumps(result)}\n".encode())


class Bench:
    def __init__(self, request: Request) -> None:
        import torch  # noqa: PLC0415

        self.torch, self.on_cpu, self.seconds = torch, request["on_cpu"], request["seconds"]
        self.side, self.block = (256, 2**22) if self.on_cpu else (8192, 2**27)
        self.dtype = torch.float32 if self.on_cpu else torch.bfloat16

    def device(self, gpu: int) -> str:
        return "cpu" if self.on_cpu else f"cuda:{gpu}"

    def timed(self, work: Callable[[], object], *gpus: int) -> float:
        """Seconds for one call."""
        moments = []
        for calls in (0, _TIMED_TOGETHER):
            for __ in range(calls):
                work()
            for gpu in () if self.on_cpu else gpus:
                self.torch.cuda.synchronize(gpu)
            moments.append(time.perf_counter())
        return (moments[1] - moments[0]) / _TIMED_TOGETHER

    def products(self, gpu: int) -> None:
        """Whole numbers must multiply exactly. Random ones draw more power, and must give the same each time."""
        torch, side, where = self.torch, self.side, {"device": self.device(gpu), "dtype": self.dtype}
        # Seven of eight terms are zero, which keeps every sum below 256, where bfloat16 has all whole numbers.
        left, right = (torch.randint(0, 2, (side, side), dtype=torch.int8) * 2 - 1 for __ in range(2))
        right *= torch.randint(0, 8, (side, side), dtype=torch.int8) == 0
        whole, noise = (left.to(**where), right.to(**where)), [torch.randn(side, side, **where) for __ in range(2)]
        exact, usual = torch.matmul(*whole), torch.matmul(*noise)
        # Freivalds' test, by the processor: a wrong product almost never maps a random vector to the right one.
        vector = torch.randint(1, 2**20, (side,), dtype=torch.float64)
        wrong = int(not torch.equal(exact.cpu().double() @ vector, left.double() @ (right.double() @ vector)))
        results, times, deadline = list[Any](), list[float](), time.monotonic() + self.seconds
        while time.monotonic() < deadline:
            times.append(self.timed(lambda: results.append(torch.matmul(*noise)), gpu))
            wrong += sum(not torch.allclose(result, usual, rtol=2**-6, atol=side**0.5 / 50) for result in results)
            wrong += not torch.equal(torch.matmul(*whole), exact)
            results.clear()
        # The second half, by when the GPU is hot.
        tflops = 2 * side**3 / statistics.median(times[len(times) // 2 :]) / 1e12
        say(test="products", gpus=[gpu], wrong=wrong, of=len(times) * (_TIMED_TOGETHER + 1) + 1, rate=tflops)

    def pattern(self, gpu: int) -> Any:
        """No two words are alike, and their bits vary."""
        return self.torch.arange(self.block, dtype=self.torch.int64, device=self.device(gpu)) * 0x2545F4914F6CDD1D

    def memory(self, gpu: int) -> None:
        torch, pattern, size = self.torch, self.pattern(gpu), self.block * 8
        if not self.on_cpu:
            torch.cuda.empty_cache()
        count = 2 if self.on_cpu else max(int(torch.cuda.mem_get_info(gpu)[0] * _MOST_MEMORY) // size - 1, 2)
        blocks, wrong = [torch.empty_like(pattern) for __ in range(count)], 0
        # Every bit is written both ways, and all is written before any is read.
        for mask in (0, -1):
            for number, block in enumerate(blocks):
                torch.bitwise_xor(pattern, mask ^ number, out=block)
            wrong += sum(not torch.equal(block.bitwise_xor_(mask ^ at), pattern) for at, block in enumerate(blocks))
        seconds = statistics.median(self.timed(partial(blocks[0].copy_, blocks[1]), gpu) for __ in range(9))
        say(test="memory", gpus=[gpu], wrong=wrong, of=2 * count, rate=2 * size / seconds / 1e9)

    def one_gpu(self, gpu: int) -> None:
        self.products(gpu)
        self.memory(gpu)

    def copies(self, *gpus: int) -> None:
        """One pair at a time, so that no copy slows another."""
        patterns = {gpu: self.pattern(gpu) for gpu in gpus}
        for source, target in itertools.permutations(gpus, 2):
            copied = self.torch.zeros_like(patterns[target])
            times = [self.timed(partial(copied.copy_, patterns[source]), source, target) for __ in range(3)]
            wrong = int(not self.torch.equal(copied, patterns[target]))
            say(test="copies", gpus=[source, target], wrong=wrong, of=1, rate=self.block * 8 / min(times) / 1e9)

    def run(self, work: Callable[..., None], groups: list[list[int]], seconds: float) -> list[list[int]]:
        """Each group of GPUs in a process, all at once. Return those that finished."""

        def guarded(*gpus: int) -> None:
            try:
                if self.on_cpu:
                    self.torch.set_num_threads(1)
                else:
                    self.torch.cuda.set_device(gpus[0])
                work(*gpus)
            except RuntimeError as error:
                say(test="error", gpus=gpus, text=str(error).strip().partition("\n")[0])
                sys.exit(_REPORTED)

        forking, deadline = multiprocessing.get_context("fork"), time.monotonic() + seconds
        children = [forking.Process(target=guarded, args=group, name=f"gpu{group[0]}") for group in groups]
        for child in children:
            child.start()
        for group, child in zip(groups, children):
            child.join(max(deadline - time.monotonic(), 0))
            if (status := child.exitcode) is None:
                say(test="error", gpus=group, text="its test hangs")
                child.kill()
            elif status not in (0, _REPORTED):
                ending = f"was ended by signal {-status}" if status < 0 else f"ended with status {status}"
                say(test="error", gpus=group, text=f"its test {ending}")
        return [group for group, child in zip(groups, children) if child.exitcode == 0]


def main(request: Request) -> None:
    # PyTorch is imported before the fork, and no GPU is touched until after it.
    bench = Bench(request)
    bench.torch.backends.cuda.matmul.allow_bf16_reduced_precision_reduction = False
    alive = bench.run(bench.one_gpu, [[gpu] for gpu in request["gpus"]], request["seconds"] + GRACE_SECONDS)
    if len(alive) > 1:
        bench.run(bench.copies, [[gpu for (gpu,) in alive]], GRACE_SECONDS)


if __name__ == "__main__":
    _request: Request = json.loads(Path(__file__).with_suffix(".json").read_text())
    # A container outlives the client that systemd ends.
    signal.alarm(_request["seconds"] + 3 * GRACE_SECONDS)
    if sys.argv[1:] != ["ready"]:
        # The loader and Python read their paths only as they start.
        os.execve(sys.executable, [sys.executable, __file__, "ready"], {**os.environ, **_request["env"]})
    main(_request)
