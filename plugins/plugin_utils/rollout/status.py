"""The status of the services, from what each node reports."""

from collections import Counter
from collections.abc import Collection, Mapping
from typing import Any

from ...module_utils.base.names import filled_up, pool_of, replica_number, role_of, service_of
from ...module_utils.supervision.state import SERVING, doing
from ..base.problems import listing
from ..settings.cluster import AUTHORITY_COPY

Reports = Mapping[str, Mapping[str, Any]]


def service_status(described: Mapping[str, Any], reports: Reports) -> dict[str, Any]:
    """Join the settings module's result with each node's answer to the status module."""
    found = {replica for report in reports.values() for replica in report.get("services", ())}
    found_doors = {name for report in reports.values() for name in report.get("doors", ())}
    names = sorted({*described["services"], *map(service_of, found), *found_doors})
    return {"services": {name: _service(name, described, found, reports) for name in names}}


def _service(name: str, described: Mapping[str, Any], found: Collection[str], reports: Reports) -> dict[str, Any]:
    wanted = described["services"].get(name, {})
    pools = Counter(map(pool_of, wanted.get("replicas", ())))
    names = {replica for replica in found if service_of(replica) == name}
    for pool, count in pools.items():
        names.update(filled_up(pool, [replica for replica in names if pool_of(replica) == pool], count))
    names = names or {name}
    ordered = sorted(names, key=lambda replica: (role_of(replica) == "decode", replica_number(replica)))
    replicas = [_replica(replica, wanted.get("replicas", {}).get(pool_of(replica)), reports) for replica in ordered]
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
    hosts = list(dict.fromkeys(host for replica in replicas for host in replica["hosts"]))
    if exposed := [host for host in hosts if reports.get(host, {}).get("firewall_is_missing")]:
        fix = "`rackrail deploy` mends that"
        detail = f"the firewall's rules are missing on {listing(exposed)}, so its engine is open to anyone; {fix}"
    if len(_editions(ordered, reports)) > len({pool_of(replica) for replica in ordered}):
        detail += "; its replicas run different settings, which a deployment or a rollback evens out"
    if not failing and (drift := next((replica["drift"] for replica in replicas if replica["drift"]), None)):
        detail += f"; {drift}"
    proven = _proven(ordered[0], reports)
    kind = (proven or wanted).get("kind", "vllm")
    origin = f"http{'s' * door.get('tls', False)}://{described['url_hosts'].get(host, host)}:{door.get('port')}"
    authority_copy = f"{described['credentials_path']}/{AUTHORITY_COPY}"
    certificate_file = authority_copy if door.get("is_issued") else wanted.get("certificate_file")
    apps = (state["apps"] for state in _states(name, reports).values() if "apps" in state)
    return {
        "kind": kind,
        **({"apps": next(apps, {})} if kind == "ray" else {}),
        "healthy": not (failing or exposed),
        "detail": detail,
        "url": origin if kind == "ray" else f"{origin}/v1",
        "model": proven["model"] if proven else wanted.get("model", name),
        "hosts": hosts,
        "doors": doors,
        "release": replicas[0]["release"],
        "api_key_file": f"{described['credentials_path']}/{name}.key" if door.get("keyed") else None,
        "certificate_file": certificate_file if door.get("tls") else None,
        "replicas": replicas,
    }


def _editions(replicas: Collection[str], reports: Reports) -> set[tuple[str, str]]:
    return {(pool_of(replica), proven["edition"]) for replica in replicas if (proven := _proven(replica, reports))}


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
    elif update := next((state["update"] for state in states.values() if state["update"]), None):
        fault = "" if head.get("phase") == SERVING and states[hosts[0]]["health"] else _under_way(update)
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
    drifts = (f"on {host}, {state['drift']}" for host, state in states.items() if state.get("drift"))
    return {
        "name": name,
        "drift": next(drifts, None),
        **health,
        "hosts": hosts,
        "release": proven["release"] if proven else None,
        "state": nodes[0]["state"] if nodes else "stopped",
        "restarts": nodes[0]["restarts"] if nodes else 0,
        "last_failure": nodes[0]["last_failure"] if nodes else None,
        "nodes": nodes,
    }


def _under_way(update: Mapping[str, Any]) -> str:
    trial, fallback = update["trial"], update["fallback"]
    otherwise = f"put release {fallback} back" if fallback else "stop it"
    if trial and trial["release"] != fallback:
        return f"changing to release {trial['release']}; without a run, its nodes prove that or {otherwise}"
    return f"restarting; without a run, its nodes {otherwise}"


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
    """For each pool or service that serves now and would not without these hosts, what it would lack."""
    serving = [own for service in status["services"].values() for own in service["replicas"] if own["state"] == SERVING]
    staying = {pool_of(own["name"]) for own in serving if set(hosts).isdisjoint(own["hosts"])}
    down = sorted({pool_of(own["name"]) for own in serving} - staying)
    doorless = [name for name in _left_without_door(status, hosts) if name not in map(service_of, down)]
    return [
        *(f"{pool} has no other replica that serves" for pool in down),
        *(f"{name} has no other front door, and `door_hosts` can give it one" for name in doorless),
    ]


def _left_without_door(status: Mapping[str, Any], hosts: Collection[str]) -> list[str]:
    """The services that serve now, and that no client would reach once these hosts are off too."""
    nodes = (node for service in status["services"].values() for own in service["replicas"] for node in own["nodes"])
    out = {*hosts, *(node["host"] for node in nodes if node["maintenance"] or node["state"] == "unreachable")}
    return [
        name
        for name, service in status["services"].items()
        if any(replica["state"] == SERVING for replica in service["replicas"])
        if out.issuperset(service["doors"]) and not set(hosts).isdisjoint(service["doors"])
    ]
