"""Keeps a replica's nodes running as one group. Each node runs this under systemd, and the head decides.

A worker that is ready offers a ticket. The head starts once it has one from each, and lists them. A worker runs while
its ticket is listed, and the head while each is still offered. A ticket is never used twice, so whatever ends one
node's engine ends them all, and no new rank meets an old one.
"""

# A program, not a module: it prints and exits.
# pylint: disable=ansible-bad-function

from __future__ import annotations

import os
import secrets
import signal
import socket
import sys
import time
from collections.abc import Mapping
from pathlib import Path

from ..base.system import NodeError
from ..contracts.release import dashboard_port
from ..engine.launcher import GRACE_SECONDS, PREFIX
from . import wire
from .liveness import DrainWatch, Liveness
from .needs import first_need
from .process import EngineProcess, remove_container
from .ray_liveness import RayLiveness
from .release import Release
from .state import (
    DRAINING,
    FAILED,
    RESTING,
    SERVING,
    STALLED,
    STARTING,
    STOPPING,
    WAITING,
    Board,
    Failure,
    State,
    doing,
    failure,
)
from .wire import Silence


class Supervisor:
    """What the head and a worker have in common. The times are in seconds."""

    tick = 0.5
    answer_within = 3.0
    # Long enough for a link to flap.
    lost_after = 30.0
    # A broken group has nothing left to save.
    hurried_grace = 3.0
    last_grace = GRACE_SECONDS + 10.0

    def __init__(self, release: Release, engine: EngineProcess) -> None:
        self.release, self.engine, self.board = release, engine, Board(release)
        self._heard: dict[str, float] = {}
        self._is_ending = False

    def listen(self, bind: str = "") -> None:
        """By default on every address: a rail may get its own later, and the peers try each rail."""
        spec, release, board = self.release.spec, self.release, self.board
        wire.serve(
            spec["address"],
            spec["watch_port"],
            service=spec["group"]["service"],
            token=release.token,
            state=lambda: {**board.state, "readiness": self._readiness()},
            readiness=self._readiness,
            bind=bind,
        )

    def _readiness(self) -> int:
        state = self.board.state
        if state["phase"] != SERVING or self.release.is_asked_to_drain():
            return wire.NOT_READY
        return wire.STALLED if state["detail"] == STALLED else wire.READY

    def run(self) -> None:
        signal.signal(signal.SIGTERM, self._end)
        try:
            while True:
                self.run_once()
        finally:
            signal.signal(signal.SIGTERM, signal.SIG_IGN)
            self.board.post(phase=STOPPING, ticket=None, tickets=[])
            self.engine.stop(self.last_grace)

    def run_once(self) -> None:
        raise NotImplementedError

    def _end(self, *__: object) -> None:
        self._is_ending = True
        sys.exit(0)

    def pause(self, seconds: float) -> None:
        """In ticks, since a signal that comes just before a sleep, or to another thread, does not end the sleep."""
        deadline = time.monotonic() + seconds
        # Python drops an exit that a signal raises while a finaliser runs.
        while not self._is_ending:
            if (left := deadline - time.monotonic()) <= 0:
                return
            time.sleep(min(left, self.tick))
        sys.exit(0)

    def ask(self, hosts: list[str]) -> dict[str, State | Silence]:
        members, port = self.release.members, self.release.spec["watch_port"]
        replies = wire.ask_all({host: members[host] for host in hosts}, port, self.release.token(), self.answer_within)
        for host, reply in replies.items():
            if not isinstance(reply, Silence):
                self._heard[host] = time.monotonic()
                if reply["release"] != self.release.number:
                    replies[host] = Silence(f"it has release {reply['release']}", is_certain=True)
        return replies

    def is_lost(self, host: str, silence: Silence) -> bool:
        return silence.is_certain or time.monotonic() - self._heard[host] > self.lost_after

    def start_engine(self, tickets: list[str]) -> Failure | None:
        self.board.post(phase=STARTING, tickets=tickets, starts=self.board.state["starts"] + 1)
        try:
            self.engine.start()
        except (NodeError, OSError) as error:
            print(f"{PREFIX}error: {error}", flush=True)
            return failure(self.release.host, str(error))
        self._heard = dict.fromkeys(self._heard, time.monotonic())
        return None

    def local_maintenance(self) -> list[str]:
        return [self.release.host] if self.release.is_in_maintenance() else []


class Worker(Supervisor):
    # Once its head has gone, a worker waits in a collective until it is killed. An update would wait with it.
    last_grace = 1.0
    _heads_readiness = wire.NOT_READY

    def _readiness(self) -> int:
        """Under hybrid balancing the front doors ask every node. The head knows of a drain or a stall."""
        return self._heads_readiness if self.board.state["phase"] == SERVING else wire.NOT_READY

    def run_once(self) -> None:
        ticket = self._await_head()
        fault = self.start_engine([])
        while not fault and self._is_listed(ticket):
            self.pause(self.tick)
            fault = self.engine.end()
        news = {"last_failure": fault, "failed_ticket": ticket} if fault else {}
        self.board.post(phase=STOPPING, ticket=None, **news)
        self.engine.stop(self.hurried_grace)

    def _await_head(self) -> str:
        ticket, head = None, self.release.head
        while True:
            need, reply = first_need(self.release), self.ask([head])[head]
            ticket = None if need else ticket or secrets.token_hex(8)
            if ticket and not isinstance(reply, Silence) and ticket in reply["tickets"]:
                return ticket
            known = self.board.state if isinstance(reply, Silence) else reply
            out = [host for host in known["maintenance"] if host != self.release.host] + self.local_maintenance()
            self.board.post(phase=WAITING, detail=f"for {need or head}", ticket=ticket, maintenance=out)
            self.pause(self.tick)

    def _is_listed(self, ticket: str) -> bool:
        head = self.release.head
        reply = self.ask([head])[head]
        self._heads_readiness = wire.NOT_READY if isinstance(reply, Silence) else reply["readiness"]
        if isinstance(reply, Silence):
            return not self.is_lost(head, reply)
        if ticket in reply["tickets"]:
            self.board.post(phase=reply["phase"], maintenance=self.local_maintenance())
        return ticket in reply["tickets"]


class Head(Supervisor):
    first_rest = 10.0
    longest_rest = 300.0

    def run_once(self) -> None:
        tickets = self._await_group()
        fault = self.start_engine(list(tickets.values()))
        is_ours = True
        if not fault:
            liveness = (RayLiveness if dashboard_port(self.release.spec) else Liveness)(self.release)
            fault, is_ours = self._watch(tickets, liveness)
            liveness.close()
        was_starting = self.board.state["phase"] == STARTING
        news = {"last_failure": fault, "detail": f"because of {fault['host']}: {fault['text']}"} if fault else {}
        self.board.post(phase=STOPPING, tickets=[], **news)
        self.engine.stop(self.hurried_grace)
        if fault and was_starting and is_ours and not self._lost_a_dependency():
            self._count_failed_start()

    @property
    def _workers(self) -> list[str]:
        return list(self.release.members)[1:]

    def _await_group(self) -> dict[str, str]:
        while True:
            need, replies, tickets = first_need(self.release), self.ask(self._workers), {}
            out = self._in_maintenance(replies)
            needs = [f"{host} to come out of maintenance" for host in out] + ([need] if need else [])
            for host, reply in replies.items():
                if isinstance(reply, Silence):
                    needs.append(f"{host}: {reply.reason}")
                elif reply["ticket"] and reply["phase"] == WAITING:
                    tickets[host] = reply["ticket"]
                else:
                    needs.append(f"{host}, which is {doing(reply)}")
            if not needs:
                self.board.post(maintenance=[])
                return tickets
            self.board.post(phase=WAITING, detail=f"for {needs[0]}", maintenance=out)
            self.pause(self.tick)

    def _in_maintenance(self, replies: Mapping[str, State | Silence]) -> list[str]:
        """A node that is switched off meanwhile is remembered."""
        states = {host: self.board.state if isinstance(reply, Silence) else reply for host, reply in replies.items()}
        return self.local_maintenance() + [host for host, state in states.items() if host in state["maintenance"]]

    def _watch(self, tickets: Mapping[str, str], liveness: Liveness) -> tuple[Failure | None, bool]:
        """Until the group must stop. Return why, and whether that is the engine's own doing."""
        drain, spec = None, self.release.spec
        while True:
            self.pause(self.tick)
            fault = self.engine.end() or (failure(self.release.host, liveness.fault) if liveness.fault else None)
            replies = self.ask(self._workers)
            found = [(fault, True)] if fault else []
            for host, reply in replies.items():
                if isinstance(reply, Silence):
                    if fault or self.is_lost(host, reply):
                        return failure(host, f"the node was lost: {reply.reason}"), False
                elif reply["failed_ticket"] == tickets[host] and reply["last_failure"]:
                    found.append((reply["last_failure"], True))
                elif reply["ticket"] != tickets[host]:
                    found.append((failure(host, "it was restarted, or lost sight of the head"), False))
            if found:
                return min(found, key=lambda one: (one[1], not one[0]["is_cause"], one[0]["time"]))
            if out := self._in_maintenance(replies):
                probe = self.release.probe()
                seconds = probe["drain_timeout"] if probe and liveness.is_serving else 0
                drain = drain or DrainWatch(self.release.replica_folder, spec, seconds)
                self.board.post(phase=DRAINING, maintenance=out)
                if drain.is_late() or drain.is_done():
                    return None, False
            elif liveness.is_serving:
                drain = None
                detail = STALLED if liveness.is_stalled else ""
                self.board.post(phase=SERVING, detail=detail, failed_starts=0, maintenance=[])

    def _lost_a_dependency(self) -> bool:
        """Whether a rail or the storage has gone, which the engine may have noticed first."""
        need = first_need(self.release)
        return bool(need and "GPU" not in need)

    def _count_failed_start(self) -> None:
        count, probe = self.board.state["failed_starts"] + 1, self.release.probe()
        # A release that has never answered gets one try, and the deployment then puts the previous one back.
        if count >= (probe["max_failed_starts"] if probe else 1):
            self.board.post(
                phase=FAILED, detail=f"to start {count} times" if count > 1 else "to start", failed_starts=count
            )
            # The node's watchdog restarts the unit when it is worth another try.
            while True:
                self.pause(3600)
        rest = min(self.first_rest * 2 ** min(count - 1, 16), self.longest_rest)
        self.board.post(phase=RESTING, detail=f"for {rest:g} s after failed start {count}", failed_starts=count)
        self.pause(rest)


def main(folder: Path, verb: str) -> None:
    release = Release.read(folder)
    if verb == "clean":
        remove_container(release.spec)
        return
    supervisor = (Head if release.host == release.head else Worker)(release, EngineProcess(release))
    try:
        supervisor.listen()
    except OSError as error:
        sys.exit(f"{PREFIX}error: cannot listen on port {release.spec['watch_port']}: {error.strerror}")
    _notify_systemd()
    supervisor.run()


def _notify_systemd() -> None:
    if address := os.environ.pop("NOTIFY_SOCKET", ""):
        with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as channel:
            channel.sendto(b"READY=1", "\0" + address[1:] if address.startswith("@") else address)
