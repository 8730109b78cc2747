"""Putting loads on a service from its own head, through its front door or the gateway."""

import inspect
import json
import os
from collections.abc import Callable, Sequence
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from ansible_collections.rackrail.vllm.plugins.module_utils.base import paths
from ansible_collections.rackrail.vllm.plugins.module_utils.contracts.release import GENERATE
from ansible_collections.rackrail.vllm.plugins.plugin_utils.contracts.status import ServiceStatus
from ansible_collections.rackrail.vllm.plugins.plugin_utils.diagnosis.redaction import redacted
from rackrail import ssh
from rackrail.bench import client, figures, loads, task_client
from rackrail.bench.comparison import read_saved, regressions
from rackrail.bench.figures import Benchmark, Point
from rackrail.bench.loads import Load, Preset
from rackrail.choosing import through_gateway
from rackrail.cluster import Cluster
from rackrail.errors import ClusterError, InputError
from rackrail.printable import one_line
from rackrail.ssh.logins import Login


def run_bench(
    cluster: Cluster,
    service: str | None = None,
    *,
    preset: str | None = None,
    concurrency: Sequence[int] = (),
    input_tokens: int | None = None,
    output_tokens: int | None = None,
    batch: int | None = None,
    prompts: int | None = None,
    ttft_ms: float | None = None,
    tpot_ms: float | None = None,
    latency_ms: float | None = None,
    compare: str | os.PathLike[str] | None = None,
    tolerance: float = 0.1,
    gateway_key: str | None = None,
    on_load: Callable[[Load], None] | None = None,
) -> Benchmark:
    """With a latency target and no `concurrency`, it searches. With `compare`, it repeats that saved result's loads.

    With the name of a `gateway_key`, the requests go through the gateway, and count as that key's.
    """
    sizes = loads.given(input_tokens=input_tokens, output_tokens=output_tokens, batch=batch, prompts=prompts)
    target = loads.given(ttft_ms=ttft_ms, tpot_ms=tpot_ms, latency_ms=latency_ms)
    before = read_saved(Path(compare)) if compare else None
    if before and (preset or concurrency or sizes):
        raise InputError("A comparison repeats the saved result's loads. Leave out the options that set a load.")
    if not all(1 <= at_once <= figures.MOST_AT_ONCE for at_once in concurrency):
        raise InputError(f"A concurrency is a number from 1 to {figures.MOST_AT_ONCE}.")
    loads.require_known(preset)
    name, status = cluster.answering(service, whole=True)
    task = status["task"] or GENERATE
    if before and before["task"] != task:
        raise InputError(
            f"{compare} is for the task {before['task']}, but the task of {name} is {task}. Name another file."
        )
    loads.require_applicable(name, task, sizes | target)
    chosen = loads.read_preset(task, preset, sizes)
    if gateway_key is not None:
        through_gateway(cluster.status(), gateway_key, status["model"])
    logins, may_shorten = cluster.access().logins, not (before or input_tokens)
    session = Session(name, status, logins, on_load, may_shorten=may_shorten, gateway_key=gateway_key)

    def measure(at_once: int, sized: Preset = chosen) -> Point:
        return session.measure(loads.load_of(sized, at_once, len(session.points)))

    if before:
        for old in before["points"]:
            measure(old["concurrency"], {**chosen, **loads.sizes_in(old), "prompts": old["prompts"]})
    elif target and not concurrency:
        figures.search(lambda at_once: figures.meets(measure(at_once), target))
    else:
        for at_once in concurrency or chosen["concurrency"]:
            measure(at_once)
    worse = regressions(before["points"], session.points, tolerance, task) if before else []
    highest = max((point["concurrency"] for point in session.points if figures.meets(point, target)), default=None)
    return {
        "format": figures.FORMAT,
        "ok": highest is not None and not worse and not any(point["failed"] for point in session.points),
        "service": name,
        "task": task,
        "time": datetime.now(UTC).isoformat(timespec="seconds"),
        "replicas": [replica["hosts"] for replica in status["replicas"]],
        "nodes": len(status["hosts"]),
        "serve": session.serve,
        "points": sorted(session.points, key=lambda point: point["concurrency"]),
        # The preset's reference figure holds only for the preset's own load.
        "reference": None if sizes or concurrency or target else chosen.get("reference"),
        "target": target,
        "highest": highest if target else None,
        "regressions": worse,
    }


class Session:
    """With `may_shorten`, inputs to embed or rerank are cut to the model's context. Without it they are refused."""

    def __init__(
        self,
        name: str,
        status: ServiceStatus,
        logins: dict[str, Login],
        on_load: Callable[[Load], None] | None = None,
        *,
        may_shorten: bool,
        gateway_key: str | None = None,
    ) -> None:
        replica = status["replicas"][0]
        self._service, self._model, self._task = name, status["model"], status["task"] or GENERATE
        self._login, self._folder = logins[replica["hosts"][0]], paths.SERVICES / replica["name"]
        self._on_load, self._may_shorten = on_load, may_shorten
        self._door = str(paths.DOORS / name if gateway_key is None else paths.GATEWAY)
        self._gateway_key = gateway_key
        self.points: list[Point] = []
        self.serve: list[str] = []

    def measure(self, load: Load) -> Point:
        if self._on_load:
            self._on_load(load)
        point = self._generation(load) if self._task == GENERATE else self._other_task(load)
        self.points.append(point)
        return point

    def _generation(self, load: Load) -> Point:
        request: client.Request = {
            "release": f"{self._folder}/current/release.json",
            "door": self._door,
            "gateway_key": self._gateway_key,
            "authority": str(paths.AUTHORITY),
            "flags": figures.flags_of(load, self._model),
        }
        source = inspect.getsource(client)
        reply, log = self._run("`vllm bench serve`", client.MARK, source, source, json.dumps(request))
        errors = figures.errors_in([line.decode(errors="replace") for line in log])
        return figures.point_of(load, reply["result"], _shown(errors))

    def _other_task(self, load: Load) -> Point:
        request: task_client.Request = {
            "replica": str(self._folder),
            "door": self._door,
            "gateway_key": self._gateway_key,
            "task": self._task,
            "concurrency": load["concurrency"],
            "prompts": load["prompts"],
            "seed": load["seed"],
            "input_tokens": load.get("input_tokens", 0),
            "batch": load.get("batch", 1),
            "may_shorten": self._may_shorten,
        }
        reply, _ = self._run("the benchmark", task_client.MARK, inspect.getsource(task_client), json.dumps(request))
        if context := reply.get("context"):
            fix = f"Measure it with --input-tokens {context} or less."
            raise InputError(
                f"{self._service} takes at most {context} tokens, and the inputs have {load['input_tokens']}. {fix}"
            )
        result: task_client.Result = reply["result"]
        result["errors"] = _shown(result["errors"])
        return figures.task_point_of(load, result)

    def _run(self, what: str, mark: str, source: str, *arguments: str) -> tuple[dict[str, Any], list[bytes]]:
        """The client's reply, and the other lines that it printed."""
        reply, log = dict[str, Any](), list[bytes]()
        for line in ssh.run_as_root(self._login, ["python3", "-c", source, *arguments]):
            if line.startswith(mark.encode()):
                reply |= json.loads(line[len(mark) :])
            elif line.strip():
                log.append(line)
        if reply.keys() <= {"serve"}:
            why = redacted(one_line(b" ".join(log[-3:])))
            raise ClusterError(f"{self._login.name}: {what} failed: {why}.\n  Fix that, and run again.")
        self.serve = [redacted(word) for word in reply["serve"]]
        return reply, log


def _shown(errors: Sequence[str]) -> list[str]:
    return [redacted(one_line(error.encode())) for error in errors]
