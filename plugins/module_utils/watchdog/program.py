"""The node's watchdog. While no run has the node, it finishes cut-off updates and retries failed replicas."""

from __future__ import annotations

import threading
import time
from typing import TYPE_CHECKING, cast

from ..base import run_lock
from ..base.changes import Changes
from ..base.system import NodeError, output
from ..engine.launcher import say
from ..service import releases
from . import updates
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
                say(f"{replica} was given up, and tries again: {reason}")
                output(["systemctl", "try-restart", releases.engine_unit(replica)])
                retry = Retry(replica)
        except (NodeError, OSError) as error:
            say(f"error: {replica}: {error}")
        time.sleep(_TICK_SECONDS)


def main() -> None:
    threads: dict[str, threading.Thread] = {}
    while True:
        threads = {replica: thread for replica, thread in threads.items() if thread.is_alive()}
        for replica in set(releases.replica_names()) - threads.keys():
            threads[replica] = threading.Thread(target=_tend, args=(replica,), daemon=True)
            threads[replica].start()
        time.sleep(_TICK_SECONDS)
