"""What the API returns, from the results of a playbook's run."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, cast

from ansible_collections.rackrail.vllm.plugins.module_utils.base.names import service_of
from ansible_collections.rackrail.vllm.plugins.module_utils.contracts.roster import door_subject
from ansible_collections.rackrail.vllm.plugins.plugin_utils.base.problems import did_you_mean
from ansible_collections.rackrail.vllm.plugins.plugin_utils.contracts.plan import ServicePlan
from ansible_collections.rackrail.vllm.plugins.plugin_utils.contracts.status import (
    HistoryEvent,
    ServiceStatus,
)
from rackrail.errors import InputError
from rackrail.playbooks import Run
from rackrail.results import (
    Endpoint,
    History,
    Plan,
    Pruned,
    Status,
)


def endpoints_in_run(plan: Plan) -> dict[str, Endpoint]:
    """Those of the services that have a node within --limit."""
    hosts = {host for host, planned in plan["hosts"].items() if "todo" in planned}
    return {
        name: endpoint_of(service)
        for name, service in plan["services"].items()
        if any(node["host"] in hosts for replica in service["replicas"] for node in replica["nodes"])
    }


def app_notices(plan: Plan, run: Run) -> Iterator[str]:
    """Where to find the gateway, the Ray applications and the chat UI that this run has deployed."""
    if "rackrail.vllm.gateway" in run.results and (gateway := plan.get("gateway")):
        files = ", ".join(Path(file).name for file in gateway["key_files"].values())
        folder = next((Path(file).parent for file in gateway["key_files"].values()), None)
        yield f"The gateway is at {gateway['url']}." + (f" Its keys are in {folder}: {files}." if folder else "")
    if "rackrail.vllm.ray_apps" in run.results:
        for name, cluster in plan["ray_clusters"].items():
            yield from (f"{name} serves {app} at {url}." for app, url in cluster["apps"].items())
    if "rackrail.vllm.open_webui" in run.results and (webui := plan.get("webui")):
        login = f"Sign in as {webui['admin_email']}, with the password in {webui['password_file']}."
        yield f"Open WebUI is at {webui['url']}. {login}"


def endpoint_of(service: ServicePlan | ServiceStatus) -> Endpoint:
    return cast("Endpoint", {key: value for key, value in service.items() if key in Endpoint.__annotations__})


def plan_of(run: Run) -> Plan:
    return public_plan(run.result("plan"))


def public_plan(result: Mapping[str, Any]) -> Plan:
    return cast("Plan", {key: result[key] for key in Plan.__annotations__ if key in result})


def pruned_of(run: Run, *, removed: bool) -> Pruned:
    result, nodes = run.result("prune"), cast("Status", run.facts["survey"])["nodes"]
    drained = [host for host, node in nodes.items() if node["state"] == "drained"]
    return {"removed": removed, "items": result["unneeded"], "missing": result["missing"], "drained": drained}


def history_of(run: Run, names: Sequence[str]) -> History:
    settings, found = run.result("settings"), cast("History", run.facts["history"])

    def concerned(event: HistoryEvent) -> set[str]:
        return {event["subject"], service_of(event["subject"].removeprefix(door_subject(""))), *event["hosts"]}

    known = {*settings["services"], *settings["url_hosts"]}.union(*map(concerned, found["events"])) - {""}
    for name in (name for name in names if name not in known):
        raise InputError(f"There is no service or node {name}. {did_you_mean(name, known)}")
    return {**found, "events": [one for one in found["events"] if not names or concerned(one).intersection(names)]}
