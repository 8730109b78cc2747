"""Running every check on every node, and reporting the outcome."""

from collections.abc import Collection, Mapping
from typing import Literal, NotRequired, TypedDict

from ...module_utils.base.names import pool_of
from ...module_utils.discovery import Facts
from ...module_utils.probes.burn import BurnJob, Burnt
from ..base import access
from ..base.problems import listing
from ..contracts.plan import PublicPlan, RayNode
from ..hardware.baselines import gpu_functions
from ..settings.cluster import Cluster
from . import burn
from .registry import CHECKS
from .subject import Firmware, Subject
from .verdicts import Status, Verdict

FORMAT = 1
# While one of these roles has yet to run, the checks would only report what it is about to fix.
_PREPARING = frozenset({"amdgpu", "rocm", "doca", "nvidia", "nic_firmware", "tuning", "reboot"})


class Finding(Verdict):
    """A waived finding keeps its status, but does not count toward its host's."""

    check: str
    waived: bool


class HostReport(TypedDict):
    """A host that is unreachable or pending has a `reason`, and no findings. `burn` has figures by GPU."""

    status: Literal["pass", "warn", "fail", "unreachable", "pending"]
    reason: str | None
    gpu: str | None
    findings: list[Finding]
    burn: NotRequired[dict[str, burn.Figures]]


class HealthReport(TypedDict):
    format: int
    ok: bool
    hosts: dict[str, HostReport]


class Discovered(TypedDict, total=False):
    """The result of rackrail.vllm.discover. If it failed, there is a `reason` or a `msg` in place of the `facts`."""

    facts: Facts
    between: list[float]
    reason: str
    msg: str


def make_report(
    cluster: Cluster,
    discovered: Mapping[str, Discovered],
    *,
    firmware: Mapping[str, Firmware] | None = None,
    plan: PublicPlan | None = None,
    check_mode: bool = False,
    burnt: Mapping[str, Burnt] | None = None,
) -> HealthReport:
    hosts: dict[str, HostReport] = {}
    nodes = []
    for host, result in discovered.items():
        todo = plan["hosts"][host].get("todo", ()) if plan and check_mode else ()
        if "facts" not in result:
            hosts[host] = {"status": "unreachable", "reason": access.reason_of(result), "gpu": None, "findings": []}
        elif steps := [step for step in todo if step in _PREPARING]:
            hosts[host] = {"status": "pending", "reason": f"after {', '.join(steps)}", "gpu": None, "findings": []}
        else:
            nodes.append(_subject(cluster, host, result, plan, (firmware or {}).get(host)))
    hosts |= {node.name: _host_report(node, nodes, burnt) for node in nodes}
    ok = not any(checked["status"] in ("fail", "unreachable") for checked in hosts.values())
    return {"format": FORMAT, "ok": ok, "hosts": {host: hosts[host] for host in discovered}}


def burn_jobs(cluster: Cluster, discovered: Mapping[str, Discovered]) -> dict[str, BurnJob]:
    nodes = (_subject(cluster, host, result) for host, result in discovered.items() if "facts" in result)
    return {node.name: job for node in nodes if (job := burn.job_for(node))}


def _subject(
    cluster: Cluster, host: str, result: Discovered, plan: PublicPlan | None = None, from_bmc: Firmware | None = None
) -> Subject:
    facts = result["facts"]
    needed = _planned_gpus(plan, host) if plan else _likely_gpus(cluster, host, facts)
    return Subject(host, cluster.hosts[host], facts, cluster.services_on(host), needed, result.get("between"), from_bmc)


def has_bundle(result: Discovered) -> bool:
    """Only the BMC of a node with AMD's GPUs has anything to tell."""
    gpus = gpu_functions(result["facts"]["host"]["machine"]["functions"]) if "facts" in result else []
    return any(gpu["kind"] == "amd" for gpu in gpus)


def _host_report(node: Subject, nodes: list[Subject], burnt: Mapping[str, Burnt] | None) -> HostReport:
    verdicts = {name: check.run(node, nodes) for name, check in CHECKS.items()}
    verdicts |= {} if burnt is None else burn.verdicts(node, nodes, burnt)
    findings: list[Finding] = [
        {"check": name, **verdict, "waived": name in node.settings.waive} for name, verdict in verdicts.items()
    ]
    counted = {finding["status"] for finding in findings if not finding["waived"]}
    report: HostReport = {
        "status": "fail" if "fail" in counted else "warn" if "warn" in counted else "pass",
        "reason": None,
        "gpu": node.baseline.name,
        "findings": findings,
    }
    if burnt and node.name in burnt:
        report["burn"] = burn.figures(node, burnt[node.name])
    return report


def _planned_gpus(plan: PublicPlan, host: str) -> set[int]:
    services, ray_clusters = plan["services"].values(), plan["ray_clusters"].values()
    nodes: list[RayNode] = [
        node for service in services for replica in service["replicas"] for node in replica["nodes"]
    ]
    nodes += [node for ray_cluster in ray_clusters for node in ray_cluster["nodes"]]
    return {gpu for node in nodes if node["host"] == host for gpu in node["gpus"]}


def _likely_gpus(cluster: Cluster, host: str, facts: Facts) -> set[int]:
    """With no plan: a service keeps the GPUs that it has, and a new one takes the first that are free."""
    services = cluster.services_on(host)
    specs = [(pool_of(replica), state["spec"]) for replica, state in facts["services"].items() if state["spec"]]
    kept = {gpu for name, spec in specs if name in services for gpu in spec["gpus"]}
    free = [gpu for gpu in range(len(facts["hardware"]["gpus"])) if gpu not in kept]
    wanted = sum(service.gpus_per_node or len(free) for name, service in services.items() if name not in dict(specs))
    return kept.union(free[:wanted])


def paragraphs(report: HealthReport, statuses: Collection[Status]) -> list[str]:
    """A finding that many hosts have is reported once, with their names."""
    hosts_of: dict[str, list[str]] = {}
    for host, checked in report["hosts"].items():
        if checked["status"] == "unreachable" and "fail" in statuses:
            fix = access.fix_for(checked["reason"] or "")
            hosts_of.setdefault(f"the node cannot be checked: {checked['reason']}\n  fix:      {fix}", []).append(host)
        for finding in _counted(checked, statuses):
            lines = (f"\n  {f'{key}:':9} {finding[key]}" for key in ("expected", "found", "fix"))
            hosts_of.setdefault(f"{finding['check']} {finding['status']}s{''.join(lines)}", []).append(host)
    return [f"{listing(hosts)}: {text}" for text, hosts in hosts_of.items()]


def tolerating(report: HealthReport, hosts: Collection[str]) -> tuple[HealthReport, list[str]]:
    """The report without those of the hosts that fail, and a warning for each."""
    failing = {host: one for host, one in report["hosts"].items() if host in hosts and one["status"] == "fail"}
    rest = {host: one for host, one in report["hosts"].items() if host not in failing}
    warnings = [
        f"{host} fails {', '.join(finding['check'] for finding in _counted(one, ['fail']))}. The run goes on, since it "
        "starts nothing there. `rackrail check` says more."
        for host, one in failing.items()
    ]
    ok = not any(one["status"] in ("fail", "unreachable") for one in rest.values())
    return {**report, "hosts": rest, "ok": ok}, warnings


def failure_message(report: HealthReport) -> str:
    names = dict.fromkeys(finding["check"] for host in report["hosts"].values() for finding in _counted(host, ["fail"]))
    waive = [f"To go on regardless, add to that host's variables: rackrail_waive: [{', '.join(names)}]"]
    return "\n".join([*paragraphs(report, ["fail"]), *(waive if names else [])])


def notices(report: HealthReport) -> list[str]:
    """One line for each set of warnings, and one for the hosts that are pending."""
    hosts_of: dict[str, list[str]] = {}
    for host, checked in report["hosts"].items():
        if checked["status"] == "pending":
            hosts_of.setdefault(f"the health checks are pending, to run {checked['reason']}.", []).append(host)
        elif names := ", ".join(finding["check"] for finding in _counted(checked, ["warn"])):
            hosts_of.setdefault(f"health checks warn: {names}. `rackrail check` says why.", []).append(host)
    return [f"{listing(hosts)}: {text}" for text, hosts in hosts_of.items()]


def _counted(host: HostReport, statuses: Collection[Status]) -> list[Finding]:
    return [finding for finding in host["findings"] if finding["status"] in statuses and not finding["waived"]]
