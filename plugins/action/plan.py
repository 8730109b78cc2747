"""See the documentation in modules/plan.py."""

import json
from collections.abc import Collection
from dataclasses import replace
from pathlib import Path

from ansible.utils.display import Display

from ..module_utils.base.changes import Params, Result
from ..module_utils.base.system import digest, read_line
from ..module_utils.discovery import Facts
from ..plugin_utils.actions.cluster_action import ClusterAction
from ..plugin_utils.actions.sightings import LEFT_OUT_IN, identified, sighted
from ..plugin_utils.actions.vault_tracing import Tracer, plain
from ..plugin_utils.base.problems import fault, refusal
from ..plugin_utils.contracts.plan import PublicPlan
from ..plugin_utils.depot.work import read_depot
from ..plugin_utils.identity.cluster_id import adoption_notices
from ..plugin_utils.identity.stored_secrets import claim, judge_secret_files, shared_secret_notices
from ..plugin_utils.plan.bundles import facts_from, read_bundle
from ..plugin_utils.plan.planner import make_plan
from ..plugin_utils.settings.cluster import Cluster
from ..plugin_utils.topology.occasion import Occasion

_OPTIONS = {
    "offline": {"type": "bool", "default": False},
    "dest": {"type": "path"},
    "bundle": {"type": "str"},
    "adopt": {"type": "bool", "default": True},
    "claim": {"type": "bool", "default": False},
    "only": {"type": "list", "elements": "str"},
    "purpose": {"type": "str", "choices": ["deploy", "repair", "upgrade"]},
    "focus": {"type": "list", "elements": "str"},
    "gateway_hosts_in": {"type": "str", "default": "plan_gateway_hosts"},
}
_KEY_AS_HOST = (
    "Ansible has read a key in {folder} as a host's name, and would show it in any list of all hosts. "
    "Put `inventory_ignore_patterns = ^credentials$` in ansible.cfg, or move rackrail_credentials_path."
)


class ActionModule(ClusterAction):
    options = _OPTIONS | LEFT_OUT_IN

    def decide(self, cluster: Cluster, args: Params) -> Result:
        if error := cluster.credentials.error:
            fix = "Fix the permissions, or set rackrail_credentials_path."
            raise fault(f"cannot read the credentials ({error})", fix)
        if args["bundle"]:
            return _from_bundle(cluster, Path(args["bundle"]), args["dest"], args["only"] or ())
        occasion = self.occasion(args["purpose"], args["focus"])
        occasion = replace(occasion, only=args["only"] or occasion.only)
        facts, occasion = ({}, occasion) if args["offline"] else self.discovered(cluster, occasion)
        sightings = sighted(facts, self.variables, args)
        cluster = identified(cluster, sightings, adopts=args["adopt"])
        copies = judge_secret_files(cluster, sightings)
        other_maps = {host: seen.map for host, seen in sightings.items() if host not in facts}
        check_mode = bool(self.variables.get("ansible_check_mode"))
        depot = read_depot(folder) if facts and (folder := cluster.depot_folder()) else None
        outsiders, left_out = self._gateway_hosts(args["gateway_hosts_in"]) if facts else ({}, {})
        credentials = {**copies.usable, **_authority_copy(cluster)}
        plan = make_plan(
            cluster,
            facts,
            credentials,
            other_maps,
            depot,
            check_mode=check_mode,
            outsiders=outsiders,
            left_out=left_out,
            occasion=occasion,
        )
        if args["claim"] and facts and not self._task.check_mode and not claim(cluster, sightings, copies):
            return self.decide(self._read_cluster(Tracer(self._loader)), args)
        notices = (
            plan.public["notices"] + adoption_notices(cluster, sightings) + shared_secret_notices(cluster, sightings)
        )
        host_digests = set(map(digest, self.variables["groups"]["ungrouped"]))
        if not host_digests.isdisjoint(cluster.credentials_folder.digests.values()):
            notices.append(_KEY_AS_HOST.format(folder=cluster.credentials_path))
        for notice in notices:
            Display().warning(notice)
        plan = replace(plan, public={**plan.public, "notices": notices})
        return _written(plan.public, Path(args["dest"])) if args["dest"] else plan.to_vars(check_mode=check_mode)

    def _gateway_hosts(self, variable: str) -> tuple[dict[str, Facts | None], dict[str, Facts | None]]:
        """What those within --limit have answered, and those outside it."""
        results = plain(self.variables.get(variable, {}).get("results", []))
        answers = {result["item"]: result.get("facts") for result in results}
        within = self.matching(self.variables.get("ansible_limit") or "all") if answers else []
        return (
            {host: facts for host, facts in answers.items() if host in within},
            {host: facts for host, facts in answers.items() if host not in within},
        )


def _from_bundle(cluster: Cluster, file: Path, dest: str | None, only: Collection[str]) -> Result:
    """Only the public plan, since no role may act on facts that are not the nodes' own."""
    try:
        nodes = read_bundle(file.read_bytes(), str(file))
    except OSError as error:
        raise refusal(
            f"cannot read {file} ({error.strerror})", "Give the file of `rackrail check --bundle`."
        ) from error
    plan = make_plan(cluster, facts_from(nodes, cluster), occasion=Occasion(only=only)).public
    copies = ", and the other hosts are assumed to be like the last of them" if len(nodes) < len(cluster.hosts) else ""
    plan["notices"].insert(0, f"This is a first deployment on the nodes in {file.name}{copies}.")
    return _written(plan, Path(dest)) if dest else dict(plan)


def _authority_copy(cluster: Cluster) -> dict[str, str]:
    return {cluster.authority_copy: digest(read_line(Path(cluster.authority_copy)))}


def _written(plan: PublicPlan, dest: Path) -> Result:
    try:
        dest.write_text(json.dumps(plan))
    except OSError as error:
        raise refusal(f"cannot write the plan to {dest} ({error.strerror})", "Give another path.") from error
    return {"dest": str(dest)}
