"""Whether an engine that is up also works. /health cannot tell: it stays 200 while requests hang."""

from __future__ import annotations

import contextlib
import threading
import time
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from ..answers.proving import nudge, prove_release
from ..contracts.release import Outline, Probe, ReleaseSpec, dashboard_port, is_hybrid
from ..engine.client import Endpoint, Unproven, engine_of, is_up, read_metrics
from ..engine.metrics import RankMetrics
from ..ray_cluster.dashboard import dashboard_of, has_jobs
from .clients import Connections, has_moved, is_awaited, read_connections
from .release import Release

_LOOK_SECONDS = 1.5
# How long an engine may make no token while a probe waits, before the doors prefer the other replicas.
_STALL_SECONDS = 2.5
# The front doors look twice a second.
_NOTICE_SECONDS = 2
_QUIET_SECONDS = 10


@dataclass
class Pulse:
    """When each rank last showed life. A saturated one moves its counters, however long a request must queue."""

    last: dict[int, float]
    readings: dict[int, RankMetrics] = field(default_factory=dict)

    def see(self, readings: Mapping[int, RankMetrics], now: float) -> None:
        for rank in self.last.keys() & readings.keys():
            if readings[rank].progress != self.readings.get(rank, readings[rank]).progress:
                self.last[rank] = now
        # A rank that is missing from these readings keeps its counters, but no longer counts as having requests.
        self.readings = {rank: RankMetrics(known.progress) for rank, known in self.readings.items()} | dict(readings)

    def answered(self, rank: int, now: float) -> None:
        # An older engine gives the probe to any rank, so an answer proves nothing of a rank that has requests.
        if len(self.last) == 1 or not self.readings.get(rank, RankMetrics()).pending:
            self.last[rank] = now

    def still_for(self, seconds: float, now: float) -> list[int]:
        return [rank for rank, last in self.last.items() if now - last >= seconds]

    def to_probe(self, now: float, idle_seconds: float, *, has_clients: bool) -> Collection[int]:
        """An idle rank is asked now and then. One that keeps a client waiting is asked at once."""
        still = self.still_for(_LOOK_SECONDS, now)
        if has_clients and len(still) == len(self.last):
            return still
        waited_for = {rank for rank in still if self.readings.get(rank, RankMetrics()).pending}
        return waited_for.union(self.still_for(idle_seconds, now))


class Liveness:
    """Watches one start of the engine from the head. Threads do the asking, so that a hang holds up nothing else."""

    def __init__(self, release: Release) -> None:
        self.is_serving = self.is_stalled = False
        self.fault: str | None = None
        self._release, self._over = release, threading.Event()
        threading.Thread(target=self._watch, args=(release.probe(),), daemon=True).start()

    def close(self) -> None:
        self._over.set()

    def _watch(self, probe: Probe | None) -> None:
        try:
            if probe:
                self._prove(probe)
            # A new release has no probe here until the deployment has proved and accepted it.
            while not (probe := self._release.probe()):
                if self._over.wait(0.2):
                    return
            if not self._is_up(probe):
                self._prove(probe)
            self._open(probe)
            self.is_serving = True
            self._follow(probe)
        except Unproven as failure:
            self.fault = str(failure)

    def _prove(self, probe: Probe) -> None:
        deadline = time.monotonic() + probe["start_timeout"]
        while not self._is_up(probe):
            if self._over.wait(0.5) or time.monotonic() > deadline:
                raise Unproven(f"the engine did not come up in {probe['start_timeout']} s")
        self._ask(probe)

    def _is_up(self, probe: Probe) -> bool:
        return is_up(engine_of(probe, 5), probe.get("ready_path"))

    def _ask(self, probe: Probe) -> None:
        patient = engine_of(probe, first_answer_seconds(probe, probe["start_timeout"]))
        prove_release(patient, patient, probe)

    def _open(self, probe: Probe) -> None:
        """What is left to do between the proof and the first request."""

    def _follow(self, probe: Probe) -> None:
        pulse = Pulse(dict.fromkeys(range(probe["ranks"]), time.monotonic()))
        asking: dict[int, threading.Thread] = {}
        asked_at: dict[int, float] = {}
        earlier: Connections = {}
        ahead: Connections = {}
        while not self._over.wait(min((probe["hang_timeout"] or 300) / 10, _LOOK_SECONDS)):
            probe = self._release.probe() or probe
            if not (limit := probe["hang_timeout"]):
                pulse.last, self.is_stalled = dict.fromkeys(pulse.last, time.monotonic()), False
                continue
            clients = read_connections(probe["engine_port"])
            readings = read_metrics(engine_of(probe, _STALL_SECONDS))
            pulse.see(readings, now := time.monotonic())
            asking = {rank: thread for rank, thread in asking.items() if thread.is_alive()}
            if asking and not readings and has_moved(ahead, clients):
                pulse.last = dict.fromkeys(pulse.last, now)
            ahead = {client: traffic for client, traffic in clients.items() if client in ahead or not asking}
            if hung := pulse.still_for(limit, now):
                who = f"data-parallel rank {hung[0]}" if probe["ranks"] > 1 else "the engine"
                raise Unproven(f"{who} is hung: it has made no token for {limit} s, with requests pending")
            self.is_stalled = any(now - max(asked_at[rank], pulse.last[rank]) >= _STALL_SECONDS for rank in asking)
            has_clients = is_awaited(earlier, clients, has_statistics=bool(readings))
            for rank in pulse.to_probe(now, limit / 10, has_clients=has_clients):
                if rank not in asking:
                    asking[rank] = threading.Thread(target=self._nudge, args=(probe, rank, pulse), daemon=True)
                    asking[rank].start()
                    asked_at[rank] = now
            earlier = clients

    def _nudge(self, probe: Probe, rank: int, pulse: Pulse) -> None:
        with contextlib.suppress(Unproven):
            nudge(engine_of(probe, probe["hang_timeout"]), probe, rank if probe["ranks"] > 1 else None)
            pulse.answered(rank, time.monotonic())


def first_answer_seconds(probe: Probe, allowed: int) -> int:
    """The first request may compile kernels. Under Ray Serve, it also waits for the model to load."""
    return allowed if "ready_path" in probe else min(600, allowed)


class DrainWatch:
    """Tells when a group's requests and jobs are over, once the front doors send it no more."""

    def __init__(self, replica_folder: Path, spec: ReleaseSpec | Outline, timeout: float) -> None:
        servers = tuple(address for __, address in spec["group"]["nodes"]) if is_hybrid(spec) else ()
        self._engine = Endpoint(spec["address"], spec["group"]["engine_port"], timeout=5, servers=servers)
        self._timeout = timeout
        port = dashboard_port(spec)
        self._dashboard = dashboard_of(replica_folder, port, 10) if port else None
        self._began = self._last_busy = time.monotonic()

    def is_late(self) -> bool:
        return time.monotonic() - self._began >= self._timeout

    def is_done(self) -> bool:
        now = time.monotonic()
        if now - self._began < _NOTICE_SECONDS or (self._dashboard and has_jobs(self._dashboard)):
            return False
        # Only this node's connections can be seen from here.
        if not (self._engine.servers or read_connections(self._engine.port)):
            return True
        # A connection can stay open with no request on it, as a scraper's does.
        readings = read_metrics(self._engine)
        if not readings or any(reading.pending for reading in readings.values()):
            self._last_busy = now
        return now - self._last_busy > _QUIET_SECONDS
