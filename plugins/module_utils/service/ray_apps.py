"""Bringing a Ray cluster's applications to the inventory, on its head. A failure brings back the last ones."""

from __future__ import annotations

import contextlib
import json
import time
from collections.abc import Mapping, Sequence
from typing import Any

from ..base import paths
from ..base.changes import Changes
from ..base.system import NodeError, record_text
from ..contracts.release import head_of
from ..engine import screening
from ..engine.client import Endpoint, Unproven
from ..ray_cluster import apps
from ..ray_cluster.dashboard import dashboard_of
from . import releases, verification

_POLL_SECONDS = 5
# An application that has scaled to zero loads its model first.
_ANSWER_SECONDS = 900


class AppsUpdate:
    def __init__(self, cluster: str, applications: Sequence[Mapping[str, Any]], archives: Mapping[str, str]) -> None:
        proven = releases.read_service(cluster)["proven"]
        if not proven or "ray" not in proven["probe"]:
            raise NodeError(f"There is no Ray cluster {cluster} on this node. Run site.yml.")
        self._cluster, self._probe, self._folder = cluster, proven["probe"], paths.SERVICES / cluster
        self._dashboard = dashboard_of(self._folder, self._probe["ray"]["dashboard_port"], 300)
        self._place = (head_of(self._probe)[1], self._probe["engine_port"])
        self._archives = archives
        self._config = apps.serve_config(applications, archives, *self._place)
        self._wanted, self._before = self._config["applications"], apps.recorded(self._folder)

    @property
    def is_idle(self) -> bool:
        """Serve is then neither started nor needed."""
        return not (self._wanted or self._before)

    def begin(self, changes: Changes, shown: Sequence[Mapping[str, Any]]) -> None:
        """`shown` are the applications without their secrets."""
        if self._before != self._wanted or apps.differs(apps.live_apps(self._dashboard), self._config):
            new = {app["name"]: app for app in apps.serve_config(shown, self._archives, *self._place)["applications"]}
            old = screening.beside({app["name"]: app for app in self._before}, new)
            before, after = (json.dumps(side, indent=2, sort_keys=True) + "\n" for side in (old, new))
            changes.note(f"the applications of {self._cluster}", before, after)
            if not changes.check_mode:
                apps.put(self._dashboard, self._config)

    def go_on(self, changes: Changes, health: Mapping[str, apps.HealthCheck], elapsed: int) -> str | None:
        """What it still waits for."""
        deadline, names = time.monotonic() + _POLL_SECONDS, [app["name"] for app in self._wanted]
        while waiting := apps.awaited(live := apps.live_apps(self._dashboard), names):
            if elapsed >= self._probe["start_timeout"]:
                raise Unproven(f"{waiting}, after the cluster's start_timeout of {elapsed} s")
            if time.monotonic() > deadline:
                return waiting
            time.sleep(0.5)
        for app in (app for app in self._wanted if app["name"] in health):
            is_asleep = 0 in apps.replica_counts(live[app["name"]]).values()
            if not (is_asleep and app in self._before):
                apps.check_health(self._door(), app, health[app["name"]])
        changes.write(self._folder / apps.RECORD, record_text({"applications": self._wanted}), 0o600, secret=True)
        return None

    def _door(self) -> Endpoint:
        return verification.door_to(self._cluster, Endpoint(*self._place, timeout=_ANSWER_SECONDS))

    def undo(self) -> str:
        if self._before != self._wanted:
            with contextlib.suppress(Unproven):
                apps.put(self._dashboard, apps.serve_config(self._before, {}, *self._place))
                return " The previous applications are put back." if self._before else " Nothing of it is left running."
        return ""
