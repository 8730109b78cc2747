"""Putting loads on a service from its own head, through its front door."""

import inspect
import json
import os
from collections.abc import Callable, Mapping, Sequence
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ansible_collections.rackrail.vllm.plugins.module_utils.base import paths
from ansible_collections.rackrail.vllm.plugins.plugin_utils.base.problems import did_you_mean
from ansible_collections.rackrail.vllm.plugins.plugin_utils.base.tables import table
from ansible_collections.rackrail.vllm.plugins.plugin_utils.contracts.status import ServiceStatus
from ansible_collections.rackrail.vllm.plugins.plugin_utils.diagnosis.redaction import redacted
from rackrail import ssh
from rackrail.bench import client, figures
from rackrail.bench.comparison import read_saved, regressions
from rackrail.bench.figures import Benchmark, Load, Point
from rackrail.errors import ClusterError, InputError
from rackrail.printable import one_line
from rackrail.ssh.logins import Login
from rackrail.ssh.root import lines_as_root

if TYPE_CHECKING:
    from rackrail.cluster import Cluster


def run_bench(
    cluster: "Cluster",
    service: str | None = None,
    *,
    preset: str | None = None,
    concurrency: Sequence[int] = (),
    input_tokens: int | None = None,
    output_tokens: int | None = None,
    prompts: int | None = None,
    ttft_ms: float | None = None,
    tpot_ms: float | None = None,
    compare: str | os.PathLike[str] | None = None,
    tolerance: float = 0.1,
    on_load: Callable[[Load], None] | None = None,
) -> Benchmark:
    """With a latency target and no `concurrency`, it searches. With `compare`, it repeats that saved result's loads."""
    given = {"input_tokens": input_tokens, "output_tokens": output_tokens, "prompts": prompts}
    given, before = {key: own for key, own in given.items() if own}, read_saved(Path(compare)) if compare else None
    if before and (preset or concurrency or given):
        raise InputError("A comparison repeats the saved result's loads. Leave out the options that set a load.")
    if not all(1 <= own <= figures.MOST_AT_ONCE for own in concurrency):
        raise InputError(f"A concurrency is a number from 1 to {figures.MOST_AT_ONCE}.")
    shape = shape_of(preset, **given)
    target = {name: limit for name, limit in (("ttft_ms", ttft_ms), ("tpot_ms", tpot_ms)) if limit}
    name, status = cluster.answering(service, whole=True)
    session = Session(name, status, cluster.access().logins, on_load)

    def measure(at_once: int, own: Mapping[str, Any] = shape) -> Point:
        return session.measure(figures.load_of(own, at_once, len(session.points)))

    if before:
        for old in before["points"]:
            measure(old["concurrency"], {key: own for key, own in old.items() if key != "seed"})
    elif target and not concurrency:
        figures.search(lambda at_once: figures.meets(measure(at_once), target))
    else:
        for at_once in concurrency or shape["concurrency"]:
            measure(at_once)
    worse = regressions(before["points"], session.points, tolerance) if before else []
    highest = max((own["concurrency"] for own in session.points if figures.meets(own, target)), default=None)
    return {
        "format": figures.FORMAT,
        "ok": highest is not None and not worse and not any(own["failed"] for own in session.points),
        "service": name,
        "time": datetime.now(UTC).isoformat(timespec="seconds"),
        "replicas": [replica["hosts"] for replica in status["replicas"]],
        "nodes": len(status["hosts"]),
        "serve": session.serve,
        "points": sorted(session.points, key=lambda own: own["concurrency"]),
        # It says nothing of another load.
        "reference": None if given or concurrency or target else shape.get("reference"),
        "target": target,
        "highest": highest if target else None,
        "regressions": worse,
    }


def shape_of(preset: str | None, **given: int | None) -> dict[str, Any]:
    presets = table("loads")
    if preset and preset not in presets:
        raise InputError(f"There is no preset {preset}. {did_you_mean(preset, presets)}")
    return {**presets[preset or "default"], **{key: own for key, own in given.items() if own}}


class Session:
    def __init__(
        self, name: str, status: ServiceStatus, logins: dict[str, Login], on_load: Callable[[Load], None] | None = None
    ) -> None:
        first = status["replicas"][0]
        self._login, self._model, self._on_load = logins[first["hosts"][0]], status["model"], on_load
        self._files = {
            "release": f"{paths.SERVICES / first['name']}/current/release.json",
            "door": str(paths.DOORS / name),
            "authority": str(paths.AUTHORITY),
        }
        self.points: list[Point] = []
        self.serve: list[str] = []

    def measure(self, load: Load) -> Point:
        if self._on_load:
            self._on_load(load)
        source, request = inspect.getsource(client), {**self._files, "flags": figures.flags_of(load, self._model)}
        said, log = dict[str, Any](), list[bytes]()
        with ssh.connect(self._login) as connection:
            for line in lines_as_root(connection, ["python3", "-c", source, source, json.dumps(request)]):
                if line.startswith(client.MARK.encode()):
                    said |= json.loads(line[len(client.MARK) :])
                elif line.strip():
                    log.append(line)
        if "result" not in said:
            why = redacted(one_line(b" ".join(log[-3:])))
            raise ClusterError(f"{self._login.name}: `vllm bench serve` failed: {why}.\n  Mend that, and run again.")
        self.serve = [redacted(word) for word in said["serve"]]
        errors = figures.errors_in([line.decode(errors="replace") for line in log])
        self.points.append(figures.point_of(load, said["result"], [redacted(one_line(own.encode())) for own in errors]))
        return self.points[-1]
