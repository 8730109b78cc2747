"""The status of the services, from what each node reports."""

from collections import Counter
from collections.abc import Collection, Mapping
from typing import Literal, TypedDict

from ...module_utils.base.names import filled_up, pool_of, replica_number, role_of, service_of
from ...module_utils.contracts.membership import Place
from ...module_utils.contracts.release import Update
from ...module_utils.engine.capacity import joined
from ...module_utils.service.node_report import DoorSummary, ReplicaHealth, ReplicaReport
from ...module_utils.supervision.state import SERVING, doing, restarts
from ..base import access
from ..base.problems import listing
from ..contracts.status import Failure, Memory, NodeStatus, ReplicaStatus, ServiceStatus, Status
from ..settings.cluster import AUTHORITY_COPY
from .node_status import Reports, is_drained, machine, places_of, why_idle, without_strays


class DescribedService(DoorSummary, total=False):
    """`replicas` has the hosts on which each may run. A service that has left the inventory has no keys.

    With `is_auto`, the plan has chosen how many there are, and only the nodes know that.
    """

    kind: Literal["vllm", "ray"]
    model: str
    replicas: dict[str, list[str]]
    parked: bool
    is_auto: bool
    certificate_file: str | None


class DescribedGateway(TypedDict):
    """`hosts` has only those that the inventory names, each as it stands in a URL."""

    is_wanted: bool
    hosts: dict[str, str]
    certificate_file: str | None


class Described(TypedDict):
    """What is read here of the settings module's result."""

    services: dict[str, DescribedService]
    gateway: DescribedGateway | None
    url_hosts: dict[str, str]
    credentials_path: str


def service_status(described: Described, reports: Reports) -> Status:
    """Join the settings module's result with each node's answer to the status module."""
    places = places_of(reports, described["url_hosts"])
    reports = without_strays(reports, places)
    found = {replica for report in reports.values() for replica in report.get("services", ())}
    found_doors = {name for report in reports.values() for name in report.get("doors", ())}
    names = sorted({*described["services"], *map(service_of, found), *found_doors})
    return {
        "services": {name: _service(name, described, found, reports, places) for name in names},
        "nodes": {host: machine(host, reports, places) for host in reports},
    }


def _service(
    name: str, described: Described, found: Collection[str], reports: Reports, places: Mapping[str, Place]
) -> ServiceStatus:
    wanted = described["services"].get(name, {})
    pools = Counter(map(pool_of, wanted.get("replicas", ())))
    names = {replica for replica in found if service_of(replica) == name}
    # Until a deployment parks it, it runs on and is shown as it is.
    if wanted.get("parked") and not any(state["running"] for one in names for state in _states(one, reports).values()):
        return _parked(name, wanted)
    own = (pair for pair in places.items() if service_of(pair[0]) == name)
    placed = {replica: list(dict.fromkeys([place["head"], *place["gpus"]])) for replica, place in own}
    # Only the map knows how many there are with `auto`, and which of them are on nodes that cannot be asked.
    unasked = (one for one, hosts in placed.items() if not any("services" in reports.get(host, {}) for host in hosts))
    names.update(placed if wanted.get("is_auto") else unasked if wanted else ())
    for pool, count in pools.items():
        names.update(filled_up(pool, [replica for replica in names if pool_of(replica) == pool], count))
    names = names or {name}
    ordered = sorted(names, key=lambda replica: (role_of(replica) == "decode", replica_number(replica)))
    allowed = wanted.get("replicas", {})
    replicas = [_replica(replica, placed.get(replica) or allowed.get(pool_of(replica)), reports) for replica in ordered]
    failing = [replica for replica in replicas if not replica["healthy"]]
    detail = (failing or replicas)[0]["detail"]
    if failing and len(replicas) > 1:
        detail = f"{len(replicas) - len(failing)} of {len(replicas)} replicas answer; {failing[0]['name']}: {detail}"

    # A service that was never deployed has only the inventory to describe it.
    records = {host: record for host, report in reports.items() if (record := report.get("doors", {}).get(name))}
    recorded = next(iter(records.values()), None)
    door: DoorSummary = recorded or wanted
    doors = door.get("door_hosts") or replicas[0]["hosts"][:1]
    shut = [host for host in doors if host not in records or not records[host]["is_open"]]
    # One that is open, so that the URL works while another is down.
    host = min(doors, key=shut.__contains__, default="")
    if not failing and (shut := [host for host in shut if host in reports]):
        detail += f"; the front door on {listing(shut)} is not open"
    hosts = list(dict.fromkeys(host for replica in replicas for host in replica["hosts"]))
    if exposed := [host for host in hosts if reports.get(host, {}).get("firewall_is_missing")]:
        fix = "`rackrail deploy` fixes that"
        detail = f"the firewall's rules are missing on {listing(exposed)}, so its engine is open to anyone; {fix}"
    if len(_editions(ordered, reports)) > len({pool_of(replica) for replica in ordered}):
        detail += "; its replicas run different settings, until a deployment or a rollback makes them the same"
    if not failing and (drift := next((replica["drift"] for replica in replicas if replica["drift"]), None)):
        detail += f"; {drift}"
    proven = _proven(ordered[0], reports)
    kind = proven.get("kind", "vllm") if proven else wanted.get("kind", "vllm")
    scheme = "https" if door.get("tls") else "http"
    origin = f"{scheme}://{described['url_hosts'].get(host, host)}:{door.get('port')}"
    authority_copy = f"{described['credentials_path']}/{AUTHORITY_COPY}"
    certificate_file = authority_copy if recorded and recorded.get("is_issued") else wanted.get("certificate_file")
    is_down = bool(set(map(pool_of, ordered)) - {pool_of(one["name"]) for one in replicas if one["healthy"]})
    status: ServiceStatus = {
        "kind": kind,
        "task": proven.get("task") if proven and kind == "vllm" else None,
        "adapters": proven.get("adapters", []) if proven else [],
        "parked": False,
        "condition": "down" if is_down else "degraded" if failing or exposed or shut else "healthy",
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
    if kind == "ray":
        status["apps"] = next((state["apps"] for state in _states(name, reports).values() if "apps" in state), {})
    return status


def _parked(name: str, wanted: DescribedService) -> ServiceStatus:
    return {
        "kind": "vllm",
        "task": None,
        "adapters": [],
        "parked": True,
        "condition": "parked",
        "healthy": False,
        "detail": "parked",
        "url": "",
        "model": wanted.get("model", name),
        "hosts": [],
        "doors": [],
        "release": None,
        "api_key_file": None,
        "certificate_file": None,
        "replicas": [],
    }


def _editions(replicas: Collection[str], reports: Reports) -> set[tuple[str, str]]:
    return {(pool_of(replica), proven["edition"]) for replica in replicas if (proven := _proven(replica, reports))}


def _states(replica: str, reports: Reports) -> dict[str, ReplicaReport]:
    return {host: state for host, report in reports.items() if (state := report.get("services", {}).get(replica))}


def _proven(replica: str, reports: Reports) -> ReplicaReport | None:
    records = (state for state in _states(replica, reports).values() if state["hosts"])
    return max(records, key=lambda state: state["release"], default=None)


def _replica(name: str, candidates: list[str] | None, reports: Reports) -> ReplicaStatus:
    states, proven = _states(name, reports), _proven(name, reports)
    hosts = proven["hosts"] if proven else list(states) or candidates or []
    nodes = [_node(host, reports, states.get(host)) for host in hosts]
    silent = [host for host in hosts if host in reports and "services" not in reports[host]]
    stopped = [node["host"] for node in nodes if node["state"] == "stopped"]
    on_head = states.get(hosts[0]) if hosts else None
    head, answer = (on_head["supervisor"], on_head["health"]) if on_head else (None, None)
    idle = [f"{host} is {why}" for host in hosts if (why := why_idle(reports.get(host, {})))]
    if silent and all(is_drained(host, reports) for host in silent):
        fault = f"{listing(silent)} is drained, and cannot be asked"
    elif silent:
        reason = access.reason_of(reports[silent[0]])
        fault = f"cannot ask {listing(silent)}: {reason}" + (f". {access.fix_for(reason)}" if "sudo" in reason else "")
    elif update := next((state["update"] for state in states.values() if state["update"]), None):
        fault = "" if head and head["phase"] == SERVING and answer else _under_way(update)
    elif not proven:
        fault = "not verified yet" if len(stopped) < len(hosts) else "not deployed"
    elif stopped:
        fault = f"not running on {listing(stopped)}"
    elif any(state.get("is_behind") for state in states.values()):
        fault = "it has missed a change, and takes no requests until `rackrail deploy` reaches it"
    elif idle:
        fault = idle[0]
    elif head and head["phase"] != SERVING:
        fault = doing(head)
        if head["failed_starts"] and head["last_failure"]:
            fault += f"; {head['last_failure']['host']}: {head['last_failure']['text']}"
    else:
        fault = "" if answer else f"{hosts[0]} was not asked"
    health: ReplicaHealth = answer if answer and not fault else {"healthy": False, "detail": fault}
    drifts = (f"on {host}, {state['drift']}" for host, state in states.items() if state.get("drift"))
    return {
        "name": name,
        "drift": next(drifts, None),
        "proof": on_head.get("proof") if on_head else None,
        "runs": proven.get("runs") if proven else None,
        "load": on_head.get("load") if on_head else None,
        "memory": _memory(states.values()),
        **health,
        "hosts": hosts,
        "release": proven["release"] if proven else None,
        "state": nodes[0]["state"] if nodes else "stopped",
        "restarts": nodes[0]["restarts"] if nodes else 0,
        "last_failure": nodes[0]["last_failure"] if nodes else None,
        "nodes": nodes,
    }


def _memory(states: Collection[ReplicaReport]) -> Memory | None:
    """Each node logs only its own ranks."""
    engine = joined([state["capacity"] for state in states if "capacity" in state])
    estimate = next((found for state in states if (found := state.get("estimate")) and any(found.values())), None)
    return {"engine": engine, "estimate": estimate} if any(engine.values()) else None


def _under_way(update: Update) -> str:
    candidate, fallback = update["trial"], update["fallback"]
    otherwise = f"put release {fallback} back" if fallback else "stop it"
    if candidate and candidate["release"] != fallback:
        return (
            f"changing to release {candidate['release']}; if the run is interrupted, "
            f"its nodes verify that release or {otherwise}"
        )
    return f"restarting; if the run is interrupted, its nodes {otherwise}"


def _node(host: str, reports: Reports, state: ReplicaReport | None) -> NodeStatus:
    report, numbers = reports.get(host), state.get("gpus", []) if state else []
    supervisor = state["supervisor"] if state else None
    phase, detail = "stopped", ""
    if state and state["running"]:
        phase, detail = (supervisor["phase"], supervisor["detail"]) if supervisor else ("starting", "")
    if state and report and phase == SERVING and (state.get("is_behind") or why_idle(report)):
        detail = "(closed to requests)"
    last = supervisor["last_failure"] if supervisor else None
    return {
        "host": host,
        "state": "unknown" if report is None else phase if "services" in report else "unreachable",
        "detail": detail,
        "release": state["current"] if state else None,
        "maintenance": is_drained(host, reports),
        "gpus": [gpu for gpu in (report.get("gpus", []) if report else []) if gpu["number"] in numbers],
        "restarts": restarts(supervisor) if supervisor else 0,
        "last_failure": Failure(host=last["host"], text=last["text"], time=last["time"]) if last else None,
    }


def left_without(status: Status, hosts: Collection[str]) -> list[str]:
    """For each pool, service or gateway that serves now and would not without these hosts, what it would lack."""
    idle = {host for host, node in status["nodes"].items() if node["reason"] and not node["faults"]}
    behind = {subject for node in status["nodes"].values() for subject in node["behind"]}
    serving = [replica for replica in replicas_in(status) if replica["state"] == SERVING]
    serving = [one for one in serving if one["name"] not in behind and idle.isdisjoint(one["hosts"])]
    staying = {pool_of(replica["name"]) for replica in serving if set(hosts).isdisjoint(replica["hosts"])}
    down = sorted({pool_of(replica["name"]) for replica in serving} - staying)
    doorless = [name for name in _left_without_door(status, hosts) if name not in map(service_of, down)]
    loses_gateway = "gateway" in status and _are_the_last(status, hosts, status["gateway"]["hosts"])
    return [
        *(f"{pool} has no other replica that serves{_resuming(status, pool, hosts)}" for pool in down),
        *(f"{name} has no other front door in service (add one with `door_hosts`)" for name in doorless),
        *(["the gateway has no other host in service (add one to its `hosts`)"] if staying and loses_gateway else []),
    ]


def _resuming(status: Status, pool: str, hosts: Collection[str]) -> str:
    drained = [
        host
        for host, node in status["nodes"].items()
        if node["state"] == "drained" and host not in hosts and not node["faults"]
        if pool in map(pool_of, node["replicas"])
    ]
    return f", until `rackrail resume {' '.join(drained)}` brings one back" if drained else ""


def replicas_in(status: Status) -> list[ReplicaStatus]:
    return [replica for service in status["services"].values() for replica in service["replicas"]]


def _left_without_door(status: Status, hosts: Collection[str]) -> list[str]:
    """The services that serve now, and that no client would reach once these hosts are off too."""
    return [
        name
        for name, service in status["services"].items()
        if any(replica["state"] == SERVING for replica in service["replicas"])
        if _are_the_last(status, hosts, service["doors"])
    ]


def _are_the_last(status: Status, hosts: Collection[str], entrances: Collection[str]) -> bool:
    out = {*hosts, *(host for host, node in status["nodes"].items() if node["state"] != "in service" or node["behind"])}
    return out.issuperset(entrances) and not set(hosts).isdisjoint(entrances)
