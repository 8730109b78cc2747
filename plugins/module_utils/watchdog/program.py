"""The node's watchdog. It keeps what is behind from serving, and watches the hardware.

While no run has the node, it also finishes cut-off updates and retries failed replicas. It never places one.
"""

from __future__ import annotations

import functools
import threading
import time
from collections.abc import Callable
from typing import TYPE_CHECKING, cast

from ..base import fence, run_lock
from ..base.changes import Changes
from ..base.system import NodeError, output, read_line
from ..contracts.roster import StoredRoster
from ..engine.launcher import say
from ..roster import standing
from ..roster.wire import News, Wire
from ..service import faults, releases
from . import drained_doors, hardware_watch, updates
from .catch_up import CatchUp
from .retries import Retry

if TYPE_CHECKING:
    from ansible.module_utils.basic import AnsibleModule

_TICK_SECONDS = 2
# A run's last task may still be at work.
_AFTER_A_RUN_SECONDS = 3


class _NoModule:
    check_mode = False
    warn = staticmethod(say)


def _tend(replica: str) -> None:
    retry, not_before = Retry(replica), 0.0
    while replica in releases.replica_names():
        try:
            state = releases.read_service(replica)
            if run_lock.is_held():
                not_before = time.monotonic() + _AFTER_A_RUN_SECONDS
            is_free = time.monotonic() > not_before
            if state["update"] and is_free:
                updates.finish(Changes(cast("AnsibleModule", _NoModule())), replica, state["update"])
            elif (reason := retry.reason(state)) and is_free:
                say(f"{replica} had stopped retrying, and now tries again: {reason}")
                output(["systemctl", "try-restart", releases.engine_unit(replica)])
                retry = Retry(replica)
        except (NodeError, OSError) as error:
            say(f"error: {replica}: {error}")
        time.sleep(_TICK_SECONDS)


def _news_for(doors: drained_doors.DrainedDoors, asker: str) -> News | None:
    if not (roster := standing.read_roster()):
        return None
    own, fatal = roster["entries"].get(roster["node"]), faults.unacknowledged(faults.read())
    return {
        "node": roster["node"],
        "entry": roster["entries"].get(asker),
        "knows": not fence.UNSURE.exists() and fence.read()[0] <= (own["since"] if own else 0),
        "faults": faults.ages(fatal),
        "engines": hardware_watch.own_engines() if fatal else [],
        "open": doors.open_here(),
    }


def _repeat(work: Callable[[StoredRoster], None], pause: float) -> None:
    while True:
        try:
            if roster := standing.read_roster():
                work(roster)
            time.sleep(pause if roster else _TICK_SECONDS)
        except (NodeError, OSError) as error:
            say(f"error: {error}")
            time.sleep(_TICK_SECONDS)


def before_the_doors() -> None:
    standing.doubt()


def main() -> None:
    wire = Wire(lambda: read_line(standing.TOKEN) or "")
    doors = drained_doors.DrainedDoors(wire)
    lasting = [
        threading.Thread(target=wire.listen, args=(functools.partial(_news_for, doors),), daemon=True),
        threading.Thread(target=_repeat, args=(doors.look, drained_doors.INTERVAL_SECONDS), daemon=True),
        threading.Thread(target=_repeat, args=(CatchUp(wire).ask_once, 0), daemon=True),
        threading.Thread(
            target=_repeat, args=(hardware_watch.HardwareWatch(wire).look, hardware_watch.INTERVAL_SECONDS), daemon=True
        ),
    ]
    for thread in lasting:
        thread.start()
    threads: dict[str, threading.Thread] = {}
    # If one of them ends, systemd starts the whole program again.
    while all(thread.is_alive() for thread in lasting):
        threads = {replica: thread for replica, thread in threads.items() if thread.is_alive()}
        for replica in set(releases.replica_names()) - threads.keys():
            threads[replica] = threading.Thread(target=_tend, args=(replica,), daemon=True)
            threads[replica].start()
        time.sleep(_TICK_SECONDS)
