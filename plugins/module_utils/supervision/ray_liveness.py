"""Whether a Ray cluster works. An application that fails is Serve's to restart, since a restart here ends every job."""

from __future__ import annotations

import time

from ..base.system import NodeError
from ..contracts.release import Probe, dashboard_port, head_of
from ..engine.client import Endpoint, Unproven
from ..engine.launcher import say
from ..ray_cluster import apps, dashboard
from .liveness import Liveness

_TASK_SECONDS = 600


class RayLiveness(Liveness):
    def _dashboard(self, timeout: float = 30) -> Endpoint:
        port = dashboard_port(self._release.spec) or 0
        return dashboard.dashboard_of(self._release.replica_folder, port, timeout)

    def _is_up(self, probe: Probe) -> bool:
        return not dashboard.shortfall(self._dashboard(), probe)

    def _ask(self, probe: Probe) -> None:
        dashboard.run_a_task_on_every_node(self._dashboard(), min(_TASK_SECONDS, probe["start_timeout"]))

    def _open(self, probe: Probe) -> None:
        try:
            if wanted := apps.recorded(self._release.replica_folder):
                config = apps.serve_config(wanted, {}, head_of(probe)[1], probe["engine_port"])
                apps.put(self._dashboard(300), config)
        except (Unproven, NodeError) as failure:
            say(f"the applications were not started again: {failure}")

    def _follow(self, probe: Probe) -> None:
        last_whole = time.monotonic()
        while not self._over.wait(min((probe["hang_timeout"] or 300) / 4, 15)):
            probe = self._release.probe() or probe
            lack = dashboard.shortfall(self._dashboard(), probe)
            if not (lack and probe["hang_timeout"]):
                last_whole = time.monotonic()
            elif time.monotonic() - last_whole >= probe["hang_timeout"]:
                raise Unproven(f"for {probe['hang_timeout']} s, {lack}")
