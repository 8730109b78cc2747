"""Targets, alert rules and a dashboard, for a site that has its own Prometheus or Grafana."""

import json
from collections.abc import Mapping

from ...module_utils.discovery import Facts
from ..base.problems import listing, refusal
from ..components.monitoring.dashboards import alert_rules, dashboard
from ..components.monitoring.settings import MONITORING
from ..components.monitoring.targets import file_of, gateway_targets, targets_of
from ..plan.planner import make_plan
from ..settings.cluster import Cluster
from ..topology.build import build_topology
from .documents import yaml_text


def files(cluster: Cluster, facts: Mapping[str, Facts]) -> tuple[dict[str, str], list[str]]:
    """The targets go by the addresses that Ansible uses, since an outside Prometheus is not on the rails."""
    if not ((monitoring := cluster.value_of(MONITORING)) and monitoring.is_wanted):
        fix = "Set it to {scrapers: [ADDRESS]}, with your Prometheus's address, and deploy."
        raise refusal("without this the nodes offer no metrics", fix, MONITORING.name)
    if absent := [host for host in cluster.hosts if facts and host not in facts]:
        raise refusal(f"this run leaves out {listing(absent)}", "Run without --limit.")
    plan = make_plan(cluster, facts).public
    targets = list(targets_of(plan["services"], build_topology(cluster, facts), monitoring))
    targets += gateway_targets(plan["gateway"]["hosts"] if "gateway" in plan else ())
    written = {
        "targets.json": json.dumps(file_of(targets, cluster.url_host), indent=2) + "\n",
        "alerts.yml": yaml_text("For Prometheus's rule_files.", alert_rules()),
        "dashboard.json": json.dumps(dashboard(), indent=2) + "\n",
    }
    closed = "The exporters answer no outside Prometheus until `scrapers` has its address."
    return written, [] if monitoring.scrapers else [closed]
