"""The tests that run inside each replica's own engine: verbs, an all-reduce, and MoRI's dispatch and combine."""

from collections import defaultdict
from collections.abc import Callable, Mapping
from typing import Any

from ...module_utils.engine.engine_log import earliest
from ..base.problems import listing
from .model import Fabric, Measured, Round, SpanningReplica
from .report import FabricReport, Finding, conclude, finding, omit

Results = Mapping[str, Mapping[str, Any]]
_NCCL_LOG = {"NCCL_DEBUG": "INFO", "NCCL_DEBUG_SUBSYS": "INIT,NET"}
_NOTHING_TO_TEST = {
    "verbs": "no replica spans nodes with RDMA",
    "all_reduce": "no replica spans nodes",
    "mori": "no replica uses MoRI across nodes",
}
_VERBS_FAULTS = {
    "find": ("is not among the engine's RDMA devices", "give the engine the library for the driver {driver}"),
    "open": ("cannot be opened by the engine ({error})", "check /dev/infiniband, and the library for {driver}"),
    "use": ("cannot be used by the engine ({error})", "match the engine's library to the driver {driver}"),
    "register": ("cannot register the engine's memory ({error})", "lift the limit on locked memory"),
}


def _devices(fabric: Fabric, host: str) -> list[str]:
    return [port.device for port in fabric.members[host].ports if port.device]


def _concerned(test: str, fabric: Fabric) -> list[SpanningReplica]:
    wanting = {*(member.name for member in fabric.taking(test)), *fabric.held_back(test)}
    replicas = [replica for replica in fabric.replicas if wanting.issuperset(replica.hosts)]
    if test == "verbs":
        return [own for own in replicas if any(_devices(fabric, host) for host in own.hosts) and not _wants_tcp(own)]
    return [replica for replica in replicas if test != "mori" or replica.mori_test]


def _wants_tcp(replica: SpanningReplica) -> bool:
    env: Mapping[str, str] = replica.nodes[0]["env"]
    return env.get("NCCL_IB_DISABLE") == "1" or env.get("NCCL_NET", "").lower() == "socket"


def rounds(test: str, fabric: Fabric) -> list[Round]:
    """Replicas that share no node run together."""
    laid_out: list[Round] = []
    busy = set(fabric.held_back(test))
    for replica in (own for own in _concerned(test, fabric) if busy.isdisjoint(own.hosts)):
        jobs = {node["host"]: _job(test, fabric, replica, rank) for rank, node in enumerate(replica.nodes)}
        if free := next((other for other in laid_out if other.keys().isdisjoint(jobs)), None):
            free |= jobs
        else:
            laid_out.append(jobs)
    return laid_out


def _job(test: str, fabric: Fabric, replica: SpanningReplica, rank: int) -> dict[str, Any]:
    node = replica.nodes[rank]
    env = {name: value for name, value in node["env"].items() if name != "NCCL_DEBUG_FILE"}
    request = {
        "test": test,
        "env": env | (_NCCL_LOG if test == "all_reduce" else {}),
        "devices": _devices(fabric, node["host"]),
        "backend": replica.backend,
        "nodes": len(replica.nodes),
        "node_rank": rank,
        "gpus": replica.gpus,
        "head": fabric.members[replica.hosts[0]].address,
        "port": replica.ports.get(test),
        "script": replica.mori_test,
    }
    engine = {"replica": replica.name, "image": replica.image, "venv": replica.venv, "options": node["options"]}
    return {**engine, "request": request, "peers": replica.hosts, "timeout": fabric.members[node["host"]].timeout}


def judge(test: str, fabric: Fabric, report: FabricReport, measured: Measured) -> None:
    results: dict[str, dict[str, Mapping[str, Any]]] = defaultdict(dict)
    for host, measurements in measured.items():
        for own in measurements:
            results[own["replica"]][host] = own
    findings, details, hosts, replicas = [], [], [], _concerned(test, fabric)
    for replica in replicas:
        own_results = results[replica.name]
        if obstacle := _obstacle(test, fabric, replica, own_results):
            findings.append(obstacle)
            continue
        figures = report["replicas"].setdefault(replica.name, {})
        crash = _crash(test, fabric, replica, own_results)
        found, detail = ([crash], "did not finish") if crash else _JUDGES[test](fabric, replica, own_results, figures)
        findings += found
        details.append(f"{replica.name}: {detail}")
        hosts += replica.hosts
    if hosts:
        conclude(report, test, findings, listing(details), hosts)
    elif replicas:
        omit(report, test, "skipped", "it could run for no replica", findings)
    elif fabric.taking(test) or fabric.held_back(test):
        omit(report, test, "not_applicable", _NOTHING_TO_TEST[test])


def _obstacle(test: str, fabric: Fabric, replica: SpanningReplica, results: Results) -> Finding | None:
    obstacles = (
        (
            [host for host in fabric.held_back(test) if host in replica.hosts],
            "an engine runs",
            "stop it, or ask with --beside-engines",
        ),
        (
            [host for host, own in results.items() if own["test"] == "absent"],
            "the engine is not installed",
            "`rackrail deploy --tags engine` installs it",
        ),
        (
            [host for host, own in results.items() if {"script": False} in own.get("said", ())],
            f"the engine has no {replica.mori_test}",
            "set rackrail_mori_test",
        ),
    )
    for hosts, why, fix in obstacles:
        if hosts:
            return finding(test, hosts, f"{test} was not tested for {replica.name}, since {why}", fix, warns=True)
    return None


def _crash(test: str, fabric: Fabric, replica: SpanningReplica, results: Results) -> Finding | None:
    errors = {host: own["error"] for host, own in results.items() if own["error"]}
    if host := earliest(errors):
        what = f"{test} fails in the engine of {replica.name}: {errors[host]['text'].rstrip('.')}"
        return finding(test, [host], what, "check the engine's `env` and that its build suits this node")
    if late := [host for host, own in results.items() if own["status"] is None]:
        what = f"{test} for {replica.name} has not ended after {fabric.members[late[0]].timeout} s"
        return finding(test, late, what, "test the full mesh, or raise rackrail_fabric_timeout")
    return None


def _verbs(fabric: Fabric, __: SpanningReplica, results: Results, figures: dict[str, Any]) -> tuple[list[Finding], str]:
    findings, opened = [], 0
    for host, own in results.items():
        said = own["said"][0]
        if not said["library"]:
            findings.append(finding("verbs", [host], "the engine has no libibverbs", "use one that has rdma-core"))
            continue
        figures["memlock"] = said["memlock"] if said["memlock"] >= 0 else "unlimited"
        for port in (port for port in fabric.members[host].ports if port.device):
            if fault := said["faults"][port.device]:
                what, fix = (text.format(driver=port.driver, error=fault[1]) for text in _VERBS_FAULTS[fault[0]])
                findings.append(finding("verbs", [port], what, fix))
            else:
                opened += 1
    return findings, f"{opened} devices opened and registered memory"


def _sum(
    fabric: Fabric, replica: SpanningReplica, results: Results, figures: dict[str, Any]
) -> tuple[list[Finding], str]:
    def hosts(is_meant: Callable[[Mapping[str, Any]], object]) -> list[str]:
        return [host for host, own in results.items() if is_meant(own)]

    findings, ranks = [], replica.gpus * len(results)
    if wrong := hosts(lambda own: [rank["wrong"] for rank in own["said"]] != [0] * replica.gpus):
        fix = "check ACS and the IOMMU with `rackrail check`, and the GPUs' memory"
        findings.append(finding("all_reduce", wrong, f"the all-reduce of {replica.name} gives a wrong sum", fix))
    if replica.backend == "gloo":
        sources = sorted({source for own in results.values() for rank in own["said"] for source in rank["sources"]})
        figures |= {"ranks": ranks, "transports": ["Gloo"], "addresses": sources}
        return findings, f"{ranks} ranks by Gloo over TCP, from {listing(sources)}"

    transports = sorted({name for own in results.values() for name in own["transports"]})
    figures |= {"ranks": ranks, "transports": transports, "gpu_direct": all(own["direct"] for own in results.values())}
    expects_rdma = any(_devices(fabric, host) for host in results) and not _wants_tcp(replica)
    if expects_rdma and (by_tcp := hosts(lambda own: "Socket" in own["transports"])):
        fix = "check NCCL_IB_HCA, NCCL_NET and the network plugin in the engine, or ask for TCP with NCCL_IB_DISABLE: 1"
        findings.append(finding("all_reduce", by_tcp, f"NCCL falls back to TCP for {replica.name}", fix))
    elif unknown := hosts(lambda own: not own["transports"]):
        what = f"NCCL does not say how {replica.name} was connected"
        findings.append(finding("all_reduce", unknown, what, "look for a nccl.conf that quietens it", warns=True))
    elif expects_rdma and (copying := hosts(lambda own: own["direct"] is False)):
        what, fix = "NCCL copies through host memory", "install peer memory or dma-buf, for GPUDirect RDMA"
        findings.append(finding("all_reduce", copying, what, fix, warns=True))
    return findings, f"{ranks} ranks by NCCL over {' and '.join(transports) or 'an unknown network'}"


def _mori(__: Fabric, replica: SpanningReplica, results: Results, figures: dict[str, Any]) -> tuple[list[Finding], str]:
    """The references were made with FP8 dispatch and the test runs in bf16, so they are shown and not judged."""
    head, reference = replica.hosts[0], replica.mori_reference
    measured = results[head]["mori"]
    if not all({"rdma", "xgmi"} <= measured.get(phase, {}).keys() for phase in ("dispatch", "combine")):
        return [finding("mori", [head], "MoRI's test printed no results", "check rackrail_mori_test")], "no results"
    figures |= {"mori": measured, "mori_reference": reference}
    parts = [
        f"{phase} {own['rdma']:g} RDMA and {own['xgmi']:g} XGMI GB/s"
        + (f" (MoRI publishes {reference[phase]['rdma']} and {reference[phase]['xgmi']})" if reference else "")
        for phase, own in measured.items()
    ]
    return [], ", ".join(parts)


_JUDGES = {"verbs": _verbs, "all_reduce": _sum, "mori": _mori}
