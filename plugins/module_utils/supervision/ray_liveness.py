"""Whether a Ray cluster works. An application that fails is Serve's to restart, since a restart here ends every job."""

from __future__ import annotations

import time
from collections.abc import Mapping
from typing import Any

from ..base.system import NodeError
from ..engine.client import Endpoint, Unproven
from ..engine.launcher import say
from ..ray_cluster import apps, dashboard
from .liveness import Liveness

_TASK_SECONDS = 600


class RayLiveness(Liveness):
    def _dashboard(self, timeout: float = 30) -> Endpoint:
        port = self._release.spec["ray"]["dashboard_port"]
        return dashboard.dashboard_of(self._release.replica_folder, port, timeout)

    def _is_up(self, probe: Mapping[str, Any]) -> bool:
        return not dashboard.shortfall(self._dashboard(), probe)

    def _ask(self, probe: Mapping[str, Any]) -> None:
        dashboard.run_a_task_on_every_node(self._dashboard(), min(_TASK_SECONDS, probe["start_timeout"]))

    def _open(self, probe: Mapping[str, Any]) -> None:
        try:
            if wanted := apps.recorded(self._release.replica_folder):
                apps.put(self._dashboard(300), apps.serve_config(wanted, {}, self._engine.address, self._engine.port))
        except (Unproven, NodeError) as failure:
            say(f"the applications were not started again: {failure}")

    def _follow(self, probe: dict[str, Any]) -> None:
        last_whole = time.monotonic()
        while not self._over.wait(min((probe["hang_timeout"] or 300) / 4, 15)):
            probe = self._release.probe() or probe
            lack = dashboard.shortfall(self._dashboard(), probe)
            if not (lack and probe["hang_timeout"]):
                last_whole = time.monotonic()
            elif time.monotonic() - last_whole >= probe["hang_timeout"]:
                raise Unproven(f"for {probe['hang_timeout']} s, {lack}")
