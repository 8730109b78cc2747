"""The status of the services, from what each node reports."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from typing import Any

from ..module_utils.names import pool_of, replica_number, role_of, service_of
from ..module_utils.supervision.state import SERVING, doing
from .problems import listing

Reports = Mapping[str, Mapping[str, Any]]


def service_status(described: Mapping[str, Any], reports: Reports) -> dict[str, Any]:
    """Join the settings module's result with each node's answer to the status module."""
    found = {replica for report in reports.values() for replica in report.get("services", ())}
    found_doors = {name for report in reports.values() for name in report.get("doors", ())}
    names = sorted({*described["services"], *map(service_of, found), *found_doors})
    return {"services": {name: _service(name, described, found, reports) for name in names}}


def _service(name: str, described: Mapping[str, Any], found: Collection[str], reports: Reports) -> dict[str, Any]:
    wanted = described["services"].get(name, {})
    hosts_of = wanted.get("replicas", {})
    names = {*hosts_of, *(replica for replica in found if service_of(replica) == name)} or {name}
    ordered = sorted(names, key=lambda replica: (role_of(replica) == "decode", replica_number(replica)))
    replicas = [_replica(replica, hosts_of.get(replica), reports) for replica in ordered]
    failing = [replica for replica in replicas if not replica["healthy"]]
    detail = (failing or replicas)[0]["detail"]
    if failing and len(replicas) > 1:
        detail = f"{len(replicas) - len(failing)} of {len(replicas)} replicas answer; {failing[0]['name']}: {detail}"

    # A service that was never deployed has only the inventory to describe it.
    records = (report.get("doors", {}).get(name) for report in reports.values())
    door = next(filter(None, records), None) or wanted
    doors = door.get("door_hosts") or replicas[0]["hosts"][:1]
    shut = [host for host in doors if not (reports.get(host, {}).get("doors", {}).get(name) or {}).get("is_open")]
    # One that is open, so that the URL works while another is down.
    host = min(doors, key=shut.__contains__, default="")
    if not failing and (shut := [host for host in shut if host in reports]):
        detail += f"; the front door on {listing(shut)} is not open"
    proven = _proven(ordered[0], reports)
    kind = (proven or wanted).get("kind", "vllm")
    origin = f"http{'s' * door.get('tls', False)}://{described['url_hosts'].get(host, host)}:{door.get('port')}"
    apps = (state["apps"] for state in _states(name, reports).values() if "apps" in state)
    return {
        "kind": kind,
        **({"apps": next(apps, {})} if kind == "ray" else {}),
        "healthy": not failing,
        "detail": detail,
        "url": origin if kind == "ray" else f"{origin}/v1",
        "model": proven["model"] if proven else wanted.get("model", name),
        "hosts": list(dict.fromkeys(host for replica in replicas for host in replica["hosts"])),
        "doors": doors,
        "release": replicas[0]["release"],
        "api_key_file": f"{described['credentials_path']}/{name}.key" if door.get("keyed") else None,
        "certificate_file": wanted.get("certificate_file") if door.get("tls") else None,
        "replicas": replicas,
    }


def _states(replica: str, reports: Reports) -> dict[str, Any]:
    return {host: own["services"][replica] for host, own in reports.items() if replica in own.get("services", ())}


def _proven(replica: str, reports: Reports) -> Mapping[str, Any] | None:
    records = (state for state in _states(replica, reports).values() if state["hosts"])
    return max(records, key=lambda state: state["release"], default=None)


def _replica(name: str, candidates: list[str] | None, reports: Reports) -> dict[str, Any]:
    states, proven = _states(name, reports), _proven(name, reports)
    hosts = proven["hosts"] if proven else list(states) or candidates or []
    nodes = [_node(host, reports.get(host), states.get(host)) for host in hosts]
    silent = [host for host in hosts if host in reports and "services" not in reports[host]]
    stopped = [node["host"] for node in nodes if node["state"] == "stopped"]
    head = (states.get(hosts[0], {}).get("supervisor") if hosts else None) or {}
    if silent:
        fault = f"cannot ask {listing(silent)}: {str(reports[silent[0]].get('msg')).strip()}"
    elif not proven:
        fault = "not verified yet" if len(stopped) < len(hosts) else "not deployed"
    elif stopped:
        fault = f"not running on {listing(stopped)}"
    elif head and head["phase"] != SERVING:
        fault = doing(head)
        if head["failed_starts"] and head["last_failure"]:
            fault += f"; {head['last_failure']['host']}: {head['last_failure']['text']}"
    else:
        fault = "" if states.get(hosts[0], {}).get("health") else f"{hosts[0]} was not asked"
    health = {"healthy": False, "detail": fault} if fault else states[hosts[0]]["health"]
    return {
        "name": name,
        **health,
        "hosts": hosts,
        "release": proven["release"] if proven else None,
        "state": nodes[0]["state"] if nodes else "stopped",
        "restarts": nodes[0]["restarts"] if nodes else 0,
        "last_failure": nodes[0]["last_failure"] if nodes else None,
        "nodes": nodes,
    }


def _node(host: str, report: Mapping[str, Any] | None, state: Mapping[str, Any] | None) -> dict[str, Any]:
    own = (state or {}).get("supervisor") or {}
    is_running, failure = bool(state and state["running"]), own.get("last_failure")
    phase = own.get("phase", "starting") if is_running else "stopped"
    return {
        "host": host,
        "state": "unknown" if report is None else phase if "services" in report else "unreachable",
        "detail": own.get("detail", "") if is_running else "",
        "release": (state or {}).get("current"),
        "maintenance": bool(report and report.get("maintenance")),
        "restarts": max(own.get("starts", 0) - 1, 0),
        "last_failure": {key: failure[key] for key in ("host", "text", "time")} if failure else None,
    }


def left_without(status: Mapping[str, Any], hosts: Collection[str]) -> list[str]:
    """The pools that serve now, and would not without these hosts."""
    serving = [own for service in status["services"].values() for own in service["replicas"] if own["state"] == SERVING]
    staying = {pool_of(own["name"]) for own in serving if set(hosts).isdisjoint(own["hosts"])}
    return sorted({pool_of(own["name"]) for own in serving} - staying)
