"""See the documentation in modules/gateway_secrets.py."""

import json
from pathlib import Path

from ..module_utils.base.changes import Params, Result
from ..plugin_utils.actions.cluster_action import ClusterAction
from ..plugin_utils.actions.vault_tracing import plain
from ..plugin_utils.identity.gateway_keys import keep_copies, settle, write_copy
from ..plugin_utils.settings.cluster import Cluster

_OPTIONS = {"held": {"type": "list", "elements": "str", "default": []}, "authority": {"type": "str"}}


class ActionModule(ClusterAction):
    options = _OPTIONS

    def decide(self, cluster: Cluster, args: Params) -> Result:
        work = plain(self.variables["rackrail_plan"]["work"]["shared"]["gateway"])
        folder = Path(work["credentials_path"])
        try:
            copies = [file.read_text(errors="replace").strip() for file in folder.glob("*.key")]
            secrets = settle(work, cluster, [*args["held"], *copies], args["authority"])
            if not self._task.check_mode:
                keep_copies(folder, secrets["keys"])
                for service in (service for service, digests in work["door_keys"].items() if None in digests):
                    write_copy(folder / f"{service}.key", secrets["door_keys"][service][0])
        except OSError as error:
            return {
                "problem": f"Cannot store the gateway's keys ({error}). Fix that, or set rackrail_credentials_path."
            }
        except KeyError:
            return {"problem": "A key has changed since this run began. Run it again."}
        return {"secrets": json.dumps(secrets), "problem": None}
