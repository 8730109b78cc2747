"""See the documentation in modules/plan.py."""

from __future__ import annotations

import json
from pathlib import Path
from typing import Any

from ansible.utils.display import Display

from ..module_utils.system import digest
from ..plugin_utils.ansible_inventory import ClusterAction, discovered, plain
from ..plugin_utils.depot.reading import read_depot
from ..plugin_utils.planner import make_plan
from ..plugin_utils.problems import fault, refusal
from ..plugin_utils.settings import Cluster

_KEY_AS_HOST = (
    "Ansible has read a key in {folder} as a host's name, and would show it in any list of all hosts. "
    "Put `inventory_ignore_patterns = ^credentials$` in ansible.cfg, or move rackrail_credentials_path."
)


class ActionModule(ClusterAction):
    _VALID_ARGS = frozenset({"offline", "dest"})

    def decide(self, cluster: Cluster, task_vars: dict[str, Any]) -> dict[str, Any]:
        __, args = self.validate_argument_spec(
            {"offline": {"type": "bool", "default": False}, "dest": {"type": "path"}}
        )
        copies = _credential_digests(Path(cluster.credentials_path))
        answers = plain(task_vars.get("plan_left_out", {}).get("results", []))
        other_maps = {answer["item"]: answer["facts"]["membership"] for answer in answers if "facts" in answer}
        facts = {} if args["offline"] else discovered(cluster, task_vars)
        depot = read_depot(folder) if facts and (folder := cluster.depot_folder()) else None
        plan = make_plan(cluster, facts, copies, other_maps, depot)
        if not set(copies.values()).isdisjoint(map(digest, task_vars["groups"]["ungrouped"])):
            plan["notices"].append(_KEY_AS_HOST.format(folder=cluster.credentials_path))
        for notice in plan["notices"]:
            Display().warning(notice)
        return _written(plan, Path(args["dest"])) if args["dest"] else plan


def _written(plan: dict[str, Any], dest: Path) -> dict[str, Any]:
    try:
        dest.write_text(json.dumps({key: value for key, value in plan.items() if key != "work"}))
    except OSError as error:
        raise refusal(f"cannot write the plan to {dest} ({error.strerror})", "Give another path.") from error
    return {"dest": str(dest)}


def _credential_digests(folder: Path) -> dict[str, str]:
    try:
        files = [*folder.glob("*.key"), *folder.glob("*.ray-token"), *folder.glob("*.password")]
        return {str(path): digest(path.read_text(errors="replace").strip()) for path in files}
    except OSError as error:
        raise fault(
            f"cannot read the credentials ({error})", "Mend the permissions, or set rackrail_credentials_path."
        ) from error
