"""A serving replica's memory, as this node knows it: the engine's own figures, and the estimate for its release."""

from __future__ import annotations

import contextlib

from ..base import paths
from ..base.system import attempt, read_stored
from ..contracts.capacity import Capacity, Estimated
from ..contracts.release import Probe
from ..engine import capacity
from ..engine.client import Unproven, engine_of

_START_LINES = 20000
_PATIENCE_SECONDS = 3


def read_estimate(replica: str, number: int) -> Capacity | None:
    brief = read_stored(paths.release_folder(replica, number) / "brief.json", Estimated)
    return brief.get("estimate") if brief else None


def read_capacity(invocation: str, serving_since: float, asked: Probe | None) -> Capacity:
    """The journal may have lost the start. The engine of `asked` then still knows the size of its cache."""
    logged = capacity.in_log(_lines_before(invocation, serving_since))
    if asked and not logged["kv_tokens"]:
        with contextlib.suppress(Unproven):
            return capacity.joined([logged, capacity.in_metrics(engine_of(asked, _PATIENCE_SECONDS).metrics())])
    return logged


def _lines_before(invocation: str, moment: float) -> list[str]:
    """In reverse, journalctl seeks to that moment, and reads nothing of the weeks of requests since."""
    options = ["--all", "--output=cat", "--reverse", f"--until=@{int(moment) + 1}", f"--lines={_START_LINES}"]
    done = attempt(["journalctl", *options, f"_SYSTEMD_INVOCATION_ID={invocation}"], _PATIENCE_SECONDS)
    return done.stdout.splitlines()[::-1] if done.returncode == 0 else []
