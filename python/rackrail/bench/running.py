"""Putting loads on a service from its own head, through its front door."""

import inspect
import json
import os
from collections.abc import Callable, Sequence
from datetime import UTC, datetime
from pathlib import Path
from typing import cast

from ansible_collections.rackrail.vllm.plugins.module_utils.base import paths
from ansible_collections.rackrail.vllm.plugins.plugin_utils.base.problems import did_you_mean
from ansible_collections.rackrail.vllm.plugins.plugin_utils.base.tables import table
from ansible_collections.rackrail.vllm.plugins.plugin_utils.contracts.status import ServiceStatus
from ansible_collections.rackrail.vllm.plugins.plugin_utils.diagnosis.redaction import redacted
from rackrail import ssh
from rackrail.bench import client, figures
from rackrail.bench.comparison import read_saved, regressions
from rackrail.bench.figures import Benchmark, Load, Point, Preset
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
    prompts: int | None = None,
    ttft_ms: float | None = None,
    tpot_ms: float | None = None,
    compare: str | os.PathLike[str] | None = None,
    tolerance: float = 0.1,
    on_load: Callable[[Load], None] | None = None,
) -> Benchmark:
    """With a latency target and no `concurrency`, it searches. With `compare`, it repeats that saved result's loads."""
    has_sizes, before = any((input_tokens, output_tokens, prompts)), read_saved(Path(compare)) if compare else None
    if before and (preset or concurrency or has_sizes):
        raise InputError("A comparison repeats the saved result's loads. Leave out the options that set a load.")
    if not all(1 <= at_once <= figures.MOST_AT_ONCE for at_once in concurrency):
        raise InputError(f"A concurrency is a number from 1 to {figures.MOST_AT_ONCE}.")
    chosen = read_preset(preset, input_tokens, output_tokens, prompts)
    target = {name: limit for name, limit in (("ttft_ms", ttft_ms), ("tpot_ms", tpot_ms)) if limit}
    name, status = cluster.answering(service, whole=True)
    session = Session(name, status, cluster.access().logins, on_load)

    def measure(at_once: int, sizes: Preset = chosen) -> Point:
        return session.measure(figures.load_of(sizes, at_once, len(session.points)))

    if before:
        for old in before["points"]:
            measure(old["concurrency"], read_preset(None, old["input_tokens"], old["output_tokens"], old["prompts"]))
    elif target and not concurrency:
        figures.search(lambda at_once: figures.meets(measure(at_once), target))
    else:
        for at_once in concurrency or chosen["concurrency"]:
            measure(at_once)
    worse = regressions(before["points"], session.points, tolerance) if before else []
    highest = max((point["concurrency"] for point in session.points if figures.meets(point, target)), default=None)
    return {
        "format": figures.FORMAT,
        "ok": highest is not None and not worse and not any(point["failed"] for point in session.points),
        "service": name,
        "time": datetime.now(UTC).isoformat(timespec="seconds"),
        "replicas": [replica["hosts"] for replica in status["replicas"]],
        "nodes": len(status["hosts"]),
        "serve": session.serve,
        "points": sorted(session.points, key=lambda point: point["concurrency"]),
        # The preset's reference figure holds only for the preset's own load.
        "reference": None if has_sizes or concurrency or target else chosen.get("reference"),
        "target": target,
        "highest": highest if target else None,
        "regressions": worse,
    }


def read_preset(name: str | None, input_tokens: int | None, output_tokens: int | None, prompts: int | None) -> Preset:
    """The sizes that are given replace the preset's."""
    presets, sizes = table("loads"), {"input_tokens": input_tokens, "output_tokens": output_tokens, "prompts": prompts}
    if name and name not in presets:
        raise InputError(f"There is no preset {name}. {did_you_mean(name, presets)}")
    return cast("Preset", presets[name or "default"] | {key: size for key, size in sizes.items() if size})


class Session:
    def __init__(
        self, name: str, status: ServiceStatus, logins: dict[str, Login], on_load: Callable[[Load], None] | None = None
    ) -> None:
        self._service, self._replica = name, status["replicas"][0]
        self._login, self._model, self._on_load = logins[self._replica["hosts"][0]], status["model"], on_load
        self.points: list[Point] = []
        self.serve: list[str] = []

    def measure(self, load: Load) -> Point:
        if self._on_load:
            self._on_load(load)
        request: client.Request = {
            "release": f"{paths.SERVICES / self._replica['name']}/current/release.json",
            "door": str(paths.DOORS / self._service),
            "authority": str(paths.AUTHORITY),
            "flags": figures.flags_of(load, self._model),
        }
        source, reply, log = inspect.getsource(client), client.Reply(), list[bytes]()
        for line in ssh.run_as_root(self._login, ["python3", "-c", source, source, json.dumps(request)]):
            if line.startswith(client.MARK.encode()):
                reply |= json.loads(line[len(client.MARK) :])
            elif line.strip():
                log.append(line)
        if "result" not in reply:
            why = redacted(one_line(b" ".join(log[-3:])))
            raise ClusterError(f"{self._login.name}: `vllm bench serve` failed: {why}.\n  Mend that, and run again.")
        self.serve = [redacted(word) for word in reply["serve"]]
        errors = figures.errors_in([line.decode(errors="replace") for line in log])
        errors = [redacted(one_line(error.encode())) for error in errors]
        self.points.append(figures.point_of(load, reply["result"], errors))
        return self.points[-1]
