"""When a replica that has been given up is worth another try: once its circumstances have changed, and hourly."""

from __future__ import annotations

import shutil
import time
from dataclasses import dataclass

from ..base import paths
from ..base.system import attempt, digest
from ..contracts.release import Common, is_head
from ..service import releases
from ..service.releases import ServiceState
from ..supervision import wire
from ..supervision.release import token_in
from ..supervision.state import FAILED, WAITING, State

HOUR = 3600
# For the workers to stop, and offer their next tickets.
_SETTLE_SECONDS = 10
_ROOM_BYTES = 2**30


def circumstances(spec: Common) -> str:
    """A digest of what can make a start fail for a while: the files, the image, the port and the disk space."""
    # In a process of its own, since a look at a dead share can hang.
    files = attempt(["find", "-L", *spec["needs"], "-maxdepth", "1", "-printf", "%p %s %C@\n"], timeout=10).stdout
    container = spec["container"]
    image = container and attempt(["docker", "image", "inspect", container["image_id"] or ""], 10).returncode
    listener = attempt(["ss", "-Hltn", "sport", "=", f":{spec['group']['engine_port']}"]).stdout
    has_room = [shutil.disk_usage(path).free > _ROOM_BYTES for path in (paths.STATE, paths.CACHES.parent)]
    return digest([sorted(files.splitlines()), image, bool(listener), has_room])


@dataclass
class Retry:
    """One replica on one node. A worker that restarts its supervisor offers a new ticket, which the head takes up."""

    replica: str
    starts: int = -1
    at_last_start: str = ""
    tickets: list[str | None] | None = None

    def reason(self, state: ServiceState) -> str | None:
        """Why to restart the replica's unit now."""
        spec, supervisor = state["spec"], state["supervisor"]
        has_served = state["release"] in [accepted["release"] for accepted in releases.settled(state["proven"])]
        if not (spec and supervisor and has_served and state["engine"]["active"]):
            self.starts = -1
            return None
        if supervisor["starts"] != self.starts:
            self.starts, self.at_last_start, self.tickets = supervisor["starts"], circumstances(spec), None
        on_head = is_head(spec)
        if supervisor["phase"] != (FAILED if on_head else WAITING):
            return None
        head, *workers = self._ask(spec, spec["group"]["nodes"] if on_head else spec["group"]["nodes"][:1])
        if not head or head["phase"] != FAILED:
            return None
        if circumstances(spec) != self.at_last_start:
            return "its files, its image, its port or the disk have changed"
        return self._of_the_head(supervisor, workers) if on_head else None

    def _of_the_head(self, head: State, workers: list[State | None]) -> str | None:
        given_up_for = time.time() - head["since"]
        tickets = [worker["ticket"] if worker else None for worker in workers]
        if self.tickets is None and given_up_for > _SETTLE_SECONDS:
            self.tickets = tickets
        if self.tickets not in (None, tickets) and all(tickets):
            return "another of its nodes has become ready again"
        return "an hour has passed" if given_up_for > HOUR else None

    def _ask(self, spec: Common, nodes: list[list[str]]) -> list[State | None]:
        replies = wire.ask_all(dict(nodes), spec["watch_port"], token_in(paths.SERVICES / self.replica), 3)
        return [None if isinstance(reply, wire.Silence) else reply for reply in replies.values()]
