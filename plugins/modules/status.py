#!/usr/bin/python
# Copyright: Rackrail contributors
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: status
short_description: Report the services on a node
version_added: 0.1.0
description:
  - Reads what each engine that serves has said of its memory.
  - On a replica's head, asks every data-parallel rank one known prompt, through the front door.
author: Rackrail contributors (!UNKNOWN)
extends_documentation_fragment: rackrail.vllm.attributes.read_only
options:
  timeout:
    description: Seconds to wait for an answer. With V(0), nothing is asked.
    type: int
    default: 30
"""

EXAMPLES = r"""
- name: Ask the node about its services
  rackrail.vllm.status:
"""

RETURN = r"""
services:
  description: Each replica's C(service), its C(supervisor) here, its proven release and, on its head, its C(health).
  returned: success
  type: dict
doors:
  description: Each service's front door, and whether it is open here.
  returned: success
  type: dict
gateway:
  description: The node's record of the gateway, if there is one.
  returned: success
  type: dict
gateway_fault:
  description: Why the gateway takes no requests on this node, or null.
  returned: success
  type: str
firewall_is_missing:
  description: Whether ports are open that Rackrail's rules should close.
  returned: success
  type: bool
maintenance:
  description: Whether the node is out of service.
  returned: success
  type: bool
behind:
  description: What has missed a change on this node, and serves nobody.
  returned: success
  type: list
  elements: str
faults:
  description: What the hardware watch has C(found).
  returned: success
  type: dict
gpus:
  description: Each GPU's load, memory and temperature.
  returned: success
  type: list
  elements: dict
hostname:
  description: The machine's own name.
  returned: success
  type: str
membership:
  description: The node's map of its cluster, if it has one.
  returned: success
  type: dict
"""

import socket

from ..module_utils.base import fence, paths
from ..module_utils.base.changes import Params, Result, run_module
from ..module_utils.base.names import service_of
from ..module_utils.base.system import read_record, read_stored
from ..module_utils.contracts.release import Probe, head_of, hosts_of, task_of
from ..module_utils.door import front_door
from ..module_utils.engine.client import Unproven
from ..module_utils.firewall import nftables
from ..module_utils.gateway import files as gateway_files
from ..module_utils.gateway.verification import fault_of_gateway
from ..module_utils.ray_cluster import apps
from ..module_utils.ray_cluster.dashboard import dashboard_of
from ..module_utils.roster import standing
from ..module_utils.service import activity, faults, maintenance, memory, proofs, releases, verification
from ..module_utils.service.node_report import AppReport, DoorReport, DoorSummary, ReplicaReport
from ..module_utils.service.release_artifacts import describe_drift, model_folder
from ..module_utils.storage import nfs_exports
from ..module_utils.supervision.state import SERVING

_VERBS = {"embed": "found", "rerank": "ranked first", "transcribe": "heard"}


def describe(replica: str, timeout: int) -> ReplicaReport:
    state = releases.read_service(replica)
    report: ReplicaReport = {
        "service": service_of(replica),
        "running": state["engine"]["active"],
        "current": state["release"],
        "supervisor": state["supervisor"],
        "update": state["update"],
        "hosts": [],
        "health": None,
        "is_behind": state["is_behind"],
    }
    if state["proven"] is None:
        return report
    probe = state["proven"]["probe"]
    report.update({"release": state["proven"]["release"], "hosts": hosts_of(probe)})
    report.update({"model": probe["model"], "edition": probe["edition"], "kind": "ray" if "ray" in probe else "vllm"})
    report.update({"task": task_of(probe), "adapters": list(probe.get("adapters", ()))})
    if spec := state["spec"]:
        revision = spec["model"]["commit"] if spec["model"] else None
        report["runs"] = {"engine": spec["engine"]["name"], "model_path": model_folder(spec), "revision": revision}
        report["gpus"] = spec["gpus"]
    report["drift"] = describe_drift(paths.SERVICES / replica / "current") if timeout else None
    if proof := proofs.read_proof(replica, state["proven"]["release"]):
        report["proof"] = proof["summary"]
    is_head = state["spec"] and state["spec"]["address"] == head_of(probe)[1]
    supervisor = state["supervisor"]
    if not (timeout and report["running"] and supervisor and supervisor["phase"] == SERVING):
        return report
    if "ray" not in probe:
        invocation = state["engine"]["invocation"]
        report["capacity"] = memory.read_capacity(invocation, supervisor["since"], probe if is_head else None)
        report["estimate"] = memory.read_estimate(replica, supervisor["release"])
        # Before the known prompt, which would count.
        if is_head and (load := activity.read_load(probe)):
            report["load"] = load
    if is_head and not (state["is_behind"] or fence.UNSURE.exists() or paths.UPGRADE.exists()):
        one_check: Probe = {**probe, "checks": probe["checks"][:1], "adapters": {}}
        try:
            answers = verification.verify(replica, one_check, through_door=True, timeout=timeout, door_seconds=3)
            verb = _VERBS.get(probe.get("task", ""), "answered")
            report["health"] = {"healthy": True, "detail": f"{verb} {answers[0]['answer'].strip()[:40]!r}"}
            if "ray" in probe:
                report["apps"], fault = describe_apps(replica, probe, timeout)
                report["health"] = {"healthy": not fault, "detail": fault or f"Ray has {answers[0]['answer']}"}
        except Unproven as failure:
            report["health"] = {"healthy": False, "detail": str(failure)}
    return report


def describe_apps(cluster: str, probe: Probe, timeout: int) -> tuple[dict[str, AppReport], str | None]:
    """Ask Serve, not the applications: a request would wake one that has scaled to zero."""
    names = [app["name"] for app in apps.recorded(paths.SERVICES / cluster)]
    dashboard = dashboard_of(paths.SERVICES / cluster, probe["ray"]["dashboard_port"], timeout)
    live = apps.live_apps(dashboard) if names else {}
    described: dict[str, AppReport] = {
        name: {"route": app["route_prefix"], "state": app["status"].lower(), "replicas": apps.replica_counts(app)}
        for name, app in live.items()
    }
    return described, apps.awaited(live, names)


def describe_door(service: str) -> DoorReport | None:
    state = front_door.read_door(service)
    if not (door := state["door"]):
        return None
    hosts = [host for host, __ in door["hosts"]]
    summary = DoorSummary(door_hosts=hosts, port=door["port"], keyed=door["keyed"], tls=door["tls"])
    return {**summary, "is_open": state["is_open"], "is_issued": "names" in door, "key": state["key"]}


def report(params: Params, __: object) -> Result:
    gateway = read_stored(gateway_files.RECORD, gateway_files.Record)
    return {
        "services": {name: describe(name, params["timeout"]) for name in releases.replica_names()},
        "doors": {name: describe_door(name) for name in front_door.door_names()},
        "gateway": gateway and gateway["door"],
        "gateway_fault": fault_of_gateway() if params["timeout"] else None,
        "firewall_is_missing": nftables.is_missing(),
        "exports_the_share": nfs_exports.FILE.exists(),
        "maintenance": paths.MAINTENANCE.exists(),
        "maintenance_record": maintenance.read(),
        "is_being_upgraded": paths.UPGRADE.exists(),
        "behind": fence.read()[1],
        "is_unsure": fence.UNSURE.exists(),
        "entries": roster["entries"] if (roster := standing.read_roster()) else {},
        "faults": faults.read(),
        "gpus": activity.read_gpus() if params["timeout"] else [],
        "hostname": socket.gethostname(),
        "membership": read_record(paths.MEMBERSHIP),
    }


def main() -> None:
    run_module({"timeout": {"type": "int", "default": 30}}, report)


if __name__ == "__main__":
    main()
