"""Waiting for a replica and proving it, from one of its nodes, while watching all of them."""

from __future__ import annotations

import dataclasses
import time
from collections.abc import Callable, Sequence
from concurrent.futures import wait
from typing import TypeVar

from ..answers.proving import prove, prove_release
from ..base import paths, systemd
from ..base.names import service_of
from ..base.system import tries
from ..base.threads import in_background
from ..contracts.door import PING_PATH, Door
from ..contracts.release import Probe, head_of, task_of
from ..door import front_door
from ..engine import engine_log
from ..engine.client import Answer, Endpoint, Unproven, engine_of, is_up
from ..ray_cluster import dashboard
from ..supervision import wire
from ..supervision.release import token_in
from ..supervision.state import FAILED, SERVING, State
from .releases import engine_unit, read_service

# For a front door to load its configuration, start its router and see that a replica is ready.
DOOR_SECONDS = 30
_WHOLE_START_LINES = 200_000

_Result = TypeVar("_Result")


def head_state(replica: str, probe: Probe, *, is_candidate: bool) -> State:
    """Unproven if a node is gone or the head has given up. For a candidate, the first failure counts."""
    # Long enough for a lost packet to be sent again three times.
    replies = wire.ask_all(dict(probe["nodes"]), probe["watch_port"], token_in(paths.SERVICES / replica), 10)
    head = next(iter(replies.values()))
    faults = [f"{host}: {reply.reason}" for host, reply in replies.items() if isinstance(reply, wire.Silence)]
    if faults or isinstance(head, wire.Silence):
        raise Unproven("; ".join(faults))
    if (failure := head["last_failure"]) and (head["phase"] != SERVING if is_candidate else head["phase"] == FAILED):
        raise Unproven(f"{failure['host']}: {failure['text']}")
    return head


def await_start(replica: str, probe: Probe, seconds: float, *, is_candidate: bool) -> State | None:
    """None once it is time to ask the engine. Until then, what the head is doing."""
    for __ in tries(seconds, 0.5):
        head = head_state(replica, probe, is_candidate=is_candidate)
        if _has_started(replica, probe) if is_candidate else head["phase"] == SERVING:
            return None
    return head


def unseen_in_log(replica: str, patterns: Sequence[str]) -> list[str]:
    log = systemd.journal(engine_unit(replica), last=_WHOLE_START_LINES) if patterns else []
    return engine_log.absent_from((text for __, text in log), patterns)


def await_cover(service: str, supervisors: Sequence[str], seconds: float = DOOR_SECONDS) -> bool:
    """Whether one of these supervisors, each an address and a port, has a replica that takes requests."""
    for __ in tries(seconds, 1):
        for address, port in (supervisor.split(":") for supervisor in supervisors):
            if Endpoint(address, int(port), timeout=3).status(wire.ready_path(service)) == wire.READY:
                return True
    return False


def _has_started(replica: str, probe: Probe) -> bool:
    if "ray" in probe:
        return not dashboard.shortfall(_dashboard(replica, probe), probe)
    return is_up(engine_of(probe, 5), probe.get("ready_path"))


def _dashboard(replica: str, probe: Probe) -> Endpoint:
    return dashboard.dashboard_of(paths.SERVICES / replica, probe["ray"]["dashboard_port"])


def _prove_ray(replica: str, probe: Probe, seconds: float, *, is_new: bool) -> list[Answer]:
    """Only the head reaches the dashboard. On another node, `head_state` is all the proof there is."""
    spec = read_service(replica)["spec"]
    is_head = spec and spec["address"] == head_of(probe)[1]
    if is_head and (lack := dashboard.shortfall(_dashboard(replica, probe), probe)):
        raise Unproven(lack)
    if is_head and is_new:
        dashboard.run_a_task_on_every_node(_dashboard(replica, probe), seconds)
    return [{"rank": 0, "asked": "Ray", "answer": f"{len(probe['nodes'])} nodes and {probe['ray']['gpus']} GPUs"}]


def verify(
    replica: str,
    probe: Probe,
    *,
    through_door: bool,
    timeout: float,
    door_seconds: float = DOOR_SECONDS,
    every_door: bool = False,
) -> list[Answer]:
    engine = engine_of(probe, timeout)

    def ask() -> list[Answer]:
        service = service_of(replica)
        endpoint = door_to(service, engine, door_seconds, every_door=every_door) if through_door else engine
        if "ray" in probe:
            return _prove_ray(replica, probe, timeout, is_new=not through_door)
        # Between prefill and decode the router chooses, so the ranks are asked without it.
        is_paired = through_door and not endpoint.engine
        asked = engine if is_paired else endpoint
        answers = prove_release(asked, engine, probe)
        return _prove_pair(endpoint, probe, door_seconds) if is_paired else answers

    return while_watching(replica, probe, ask)


def while_watching(
    replica: str, probe: Probe, ask: Callable[[], _Result], is_taken_over: Callable[[], bool] = lambda: False
) -> _Result:
    """A request hangs when a node dies, so the nodes are watched while it runs."""
    asking = in_background(ask)
    while not asking.done():
        head_state(replica, probe, is_candidate=False)
        if is_taken_over():
            raise Unproven("another run has taken the lock")
        wait([asking], 1)
    return asking.result()


def _prove_pair(door: Endpoint, probe: Probe, seconds: float) -> list[Answer]:
    """The router starts only once both pools are ready."""
    deadline = time.monotonic() + seconds
    while True:
        try:
            return prove(door, task_of(probe), probe["model"], probe["checks"], 1)
        except Unproven as failure:
            if "answered 503" not in str(failure) or time.monotonic() > deadline:
                raise
            time.sleep(0.5)


def door_to(service: str, engine: Endpoint, seconds: float = DOOR_SECONDS, *, every_door: bool = False) -> Endpoint:
    """Find a front door that accepts the service's key, and refuses a request without it."""
    if not (door := front_door.read_description(service)):
        raise Unproven("this node has no record of the front door")
    key = front_door.read_key(service) if door["keyed"] else None
    certificate = front_door.read_secrets(service)["certificate"] if door["tls"] else None
    target, servers = (None, ()) if door["prefill"] else (f"{engine.address}:{engine.port}", engine.servers)
    endpoints = {
        host: Endpoint(address, door["port"], key, engine.timeout, target, certificate, servers, engine.ranks_each)
        for host, address in door["hosts"]
    }
    # For a moment after a reload, the old configuration still answers.
    for __ in tries(seconds, 0.2):
        faults = {host: _door_fault(dataclasses.replace(endpoints[host], timeout=5), door) for host in endpoints}
        working = [endpoints[host] for host, fault in faults.items() if not fault]
        if working and (len(working) == len(endpoints) or not every_door):
            return working[0]
    raise Unproven("; ".join(f"the front door on {host} {fault}" for host, fault in faults.items() if fault))


def _door_fault(endpoint: Endpoint, door: Door) -> str | None:
    path = PING_PATH if "routes" in door else "/v1/models"
    try:
        status = max(server.request(path)[0] for server in endpoint.each_server())
        if endpoint.key and dataclasses.replace(endpoint, key=None).request(path)[0] != 401:
            return "answers without the key"
    except Unproven as failure:
        return f"does not answer ({failure})"
    return {200: None, 401: "refuses the service's own key"}.get(status, f"answers {status}")
