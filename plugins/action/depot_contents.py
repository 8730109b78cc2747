"""See the documentation in modules/depot_contents.py."""

from typing import Any

from ansible.utils.display import Display

from ..plugin_utils.actions.cluster_action import ClusterAction
from ..plugin_utils.actions.vault_tracing import plain
from ..plugin_utils.depot.contents import contents
from ..plugin_utils.settings.cluster import Cluster


class ActionModule(ClusterAction):
    _VALID_ARGS = frozenset({"facts", "kernel"})

    def decide(self, cluster: Cluster, task_vars: dict[str, Any]) -> dict[str, Any]:
        __, args = self.validate_argument_spec({"facts": {"type": "dict", "required": True}, "kernel": {"type": "str"}})
        wanted = contents(cluster, plain(args["facts"])["host"], args["kernel"])
        for notice in wanted["notices"]:
            Display().warning(notice)
        return wanted
