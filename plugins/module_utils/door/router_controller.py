"""Runs vllm-router, and gives it exactly the replicas that their supervisors call ready. A program of its own.

The router goes by /health alone, which a draining or unproven engine passes too. It can drop a worker at any time, but
takes a prefill or decode worker only at its start. Then, as for new options, another router starts on the second port,
and the old one finishes its streams.
"""

# A program, not a module: it prints and exits.
# pylint: disable=ansible-bad-function

from __future__ import annotations

import contextlib
import http.client
import json
import subprocess
import sys
import time
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

_TICK_SECONDS = 0.4
_START_SECONDS = 60
# For the front door to see the new router before the old one closes.
_HANDOVER_SECONDS = 1.5


def status_of(url: str, method: str = "GET", timeout: float = 3) -> int | None:
    parts = urlsplit(url)
    connection = http.client.HTTPConnection(parts.netloc, timeout=timeout)
    with contextlib.suppress(OSError, http.client.HTTPException), contextlib.closing(connection):
        connection.request(method, url.partition(parts.netloc)[2])
        return connection.getresponse().status
    return None


@dataclass
class Router:
    process: subprocess.Popen[bytes]
    argv: Sequence[str]
    url: str
    workers: set[str]

    def remove(self, worker: str) -> bool:
        done = status_of(f"{self.url}/remove_worker?url={worker}", "POST", 15) == 200
        print(f"rackrail: remove {worker}{'' if done else ' failed'}", flush=True)
        return done


class Keeper:
    def __init__(self) -> None:
        self.router: Router | None = None

    def step(self, settings: Mapping[str, Any]) -> None:
        ready = _ready(settings["pools"])
        wanted = {worker for workers in ready.values() for worker in workers}
        if self.router and self.router.process.poll() is not None:
            print(f"rackrail: the router ended with status {self.router.process.returncode}", flush=True)
            self.router = None
        if router := self.router:
            router.workers -= {worker for worker in router.workers - wanted if router.remove(worker)}
        if all(ready.values()) and (not router or wanted - router.workers or router.argv != settings["argv"]):
            self._replace(settings, ready)

    def _replace(self, settings: Mapping[str, Any], ready: Mapping[str, list[str]]) -> None:
        old = self.router
        if old and "--vllm-discovery-address" in old.argv:
            # Two cannot listen for announcements at once.
            old.process.kill()
            old.process.wait()
        port = next(port for port in settings["ports"] if not (old and old.url.endswith(f":{port}")))
        given = [(f"--{pool}", worker) for pool, workers in ready.items() for worker in workers]
        options = ["--port", port, "--prometheus-port", str(settings["ports"][port])]
        argv = [*settings["argv"], *options, *(word for pair in given for word in pair)]
        url = f"http://{settings['address']}:{port}"
        new = Router(subprocess.Popen(argv), settings["argv"], url, {worker for __, worker in given})
        deadline = time.monotonic() + _START_SECONDS
        while status_of(f"{url}/liveness") is None:
            if new.process.poll() is not None or time.monotonic() > deadline:
                new.process.kill()
                print("rackrail: error: the router did not start", flush=True)
                time.sleep(2)
                return
            time.sleep(0.1)
        self.router = new
        if old:
            time.sleep(_HANDOVER_SECONDS)
            old.process.terminate()


def _ready(pools: Mapping[str, Mapping[str, str]]) -> dict[str, list[str]]:
    urls = [url for workers in pools.values() for url in workers.values()]
    with ThreadPoolExecutor(64) as asking:
        statuses = dict(zip(urls, asking.map(lambda url: status_of(url, timeout=1), urls)))

    def with_status(status: int, workers: Mapping[str, str]) -> list[str]:
        return [worker for worker, url in workers.items() if statuses[url] == status]

    # 202 is a replica that makes no tokens. It may only be slow, which is better than none.
    return {pool: with_status(200, workers) or with_status(202, workers) for pool, workers in pools.items()}


if __name__ == "__main__":
    _keeper = Keeper()
    while True:
        _keeper.step(json.loads(Path(sys.argv[1]).read_text()))
        time.sleep(_TICK_SECONDS)
