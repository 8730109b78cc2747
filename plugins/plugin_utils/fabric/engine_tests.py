"""The tests that run inside each replica's own engine: verbs, an all-reduce, and MoRI's dispatch and combine."""

from collections import defaultdict
from collections.abc import Callable, Mapping

from ...module_utils.engine.engine_log import earliest
from ...module_utils.probes.jobs import EngineJob, EngineRequest
from ..base.problems import listing
from .measurements import EngineOutput, EngineRun, Measured, Round
from .model import Fabric, SpanningReplica
from .report import FabricReport, Finding, ReplicaFigures, conclude, finding, omit

Results = Mapping[str, EngineRun]
# The findings, and a line of detail.
Outcome = tuple[list[Finding], str]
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
        return [
            replica
            for replica in replicas
            if any(_devices(fabric, host) for host in replica.hosts) and not _wants_tcp(replica)
        ]
    return [replica for replica in replicas if test != "mori" or replica.mori_test]


def _wants_tcp(replica: SpanningReplica) -> bool:
    env = replica.nodes[0]["env"]
    return env.get("NCCL_IB_DISABLE") == "1" or env.get("NCCL_NET", "").lower() == "socket"


def rounds(test: str, fabric: Fabric) -> list[Round]:
    """Replicas that share no node run together."""
    laid_out: list[dict[str, EngineJob]] = []
    busy = set(fabric.held_back(test))
    for replica in (replica for replica in _concerned(test, fabric) if busy.isdisjoint(replica.hosts)):
        jobs = {node["host"]: _job(test, fabric, replica, rank) for rank, node in enumerate(replica.nodes)}
        if free := next((other for other in laid_out if other.keys().isdisjoint(jobs)), None):
            free |= jobs
        else:
            laid_out.append(jobs)
    return list(laid_out)


def _job(test: str, fabric: Fabric, replica: SpanningReplica, rank: int) -> EngineJob:
    node = replica.nodes[rank]
    timeout = fabric.members[node["host"]].timeout
    env = {name: value for name, value in node["env"].items() if name != "NCCL_DEBUG_FILE"}
    request: EngineRequest = {
        "test": test,
        "env": env | (_NCCL_LOG if test == "all_reduce" else {}),
        "devices": _devices(fabric, node["host"]),
        "backend": replica.backend,
        "nodes": len(replica.nodes),
        "node_rank": rank,
        "gpus": replica.gpus,
        "head": fabric.members[replica.hosts[0]].address,
        "port": replica.ports.get(test, 0),
        "script": replica.mori_test or "",
        "seconds": timeout,
    }
    return {
        "replica": replica.name,
        "image": replica.image,
        "venv": replica.venv,
        "options": node["options"],
        "request": request,
        "peers": replica.hosts,
        "timeout": timeout,
    }


def judge(test: str, fabric: Fabric, report: FabricReport, measured: Measured) -> None:
    runs, absent = defaultdict[str, dict[str, EngineRun]](dict), defaultdict[str, list[str]](list)
    for host, measurements in measured.items():
        for result in measurements:
            if result["test"] == "absent":
                absent[result["replica"]].append(host)
            elif result["test"] in ("verbs", "all_reduce", "mori"):
                runs[result["replica"]][host] = result
    findings, details, hosts, replicas = [], [], [], _concerned(test, fabric)
    for replica in replicas:
        results = runs[replica.name]
        if obstacle := _obstacle(test, fabric, replica, results, absent[replica.name]):
            findings.append(obstacle)
            continue
        figures = report["replicas"].setdefault(replica.name, {})
        crash = _crash(test, fabric, replica, results)
        found, detail = ([crash], "did not finish") if crash else _JUDGES[test](fabric, replica, results, figures)
        findings += found
        details.append(f"{replica.name}: {detail}")
        hosts += replica.hosts
    if hosts:
        conclude(report, test, findings, listing(details), hosts)
    elif replicas:
        omit(report, test, "skipped", "it could run for no replica", findings)
    elif fabric.taking(test) or fabric.held_back(test):
        omit(report, test, "not_applicable", _NOTHING_TO_TEST[test])


def _obstacle(
    test: str, fabric: Fabric, replica: SpanningReplica, results: Results, absent: list[str]
) -> Finding | None:
    if hosts := [host for host in fabric.held_back(test) if host in replica.hosts]:
        why, fix = "an engine runs", "stop it, or test anyway with --beside-engines"
    elif hosts := absent:
        why, fix = "the engine is not installed", "`rackrail deploy --tags engine` installs it"
    elif hosts := [host for host, run in results.items() if EngineOutput(script=False) in run["said"]]:
        why, fix = f"the engine has no {replica.mori_test}", "set rackrail_mori_test"
    else:
        return None
    return finding(test, hosts, f"{test} was not tested for {replica.name}, since {why}", fix, warns=True)


def _crash(test: str, fabric: Fabric, replica: SpanningReplica, results: Results) -> Finding | None:
    errors = {host: run["error"] for host, run in results.items() if run["error"]}
    if host := earliest(errors):
        what = f"{test} fails in the engine of {replica.name}: {errors[host]['text'].rstrip('.')}"
        return finding(test, [host], what, "check the engine's `env` and that its build suits this node")
    if late := [host for host, run in results.items() if run["status"] is None]:
        what = f"{test} for {replica.name} has not ended after {fabric.members[late[0]].timeout} s"
        return finding(test, late, what, "test the full mesh, or raise rackrail_fabric_timeout")
    return None


def _verbs(fabric: Fabric, __: SpanningReplica, results: Results, figures: ReplicaFigures) -> Outcome:
    findings, opened = [], 0
    for host, run in results.items():
        said = run["said"][0]
        if not said["library"]:
            findings.append(finding("verbs", [host], "the engine has no libibverbs", "use one that has rdma-core"))
            continue
        figures["memlock"] = said["memlock"] if said["memlock"] >= 0 else "unlimited"
        for port in fabric.members[host].ports:
            if not port.device:
                continue
            if fault := said["faults"][port.device]:
                what, fix = (text.format(driver=port.driver, error=fault[1]) for text in _VERBS_FAULTS[fault[0]])
                findings.append(finding("verbs", [port], what, fix))
            else:
                opened += 1
    return findings, f"{opened} devices opened and registered memory"


def _all_reduce(fabric: Fabric, replica: SpanningReplica, results: Results, figures: ReplicaFigures) -> Outcome:
    def hosts(is_meant: Callable[[EngineRun], bool]) -> list[str]:
        return [host for host, run in results.items() if is_meant(run)]

    findings, ranks = [], replica.gpus * len(results)
    if wrong := hosts(lambda run: [rank["wrong"] for rank in run["said"]] != [0] * replica.gpus):
        fix = "check ACS and the IOMMU with `rackrail check`, and the GPUs' memory"
        findings.append(finding("all_reduce", wrong, f"the all-reduce of {replica.name} gives a wrong sum", fix))
    if replica.backend == "gloo":
        sources = sorted({source for run in results.values() for rank in run["said"] for source in rank["sources"]})
        figures |= {"ranks": ranks, "transports": ["Gloo"], "addresses": sources}
        return findings, f"{ranks} ranks by Gloo over TCP, from {listing(sources)}"

    transports = sorted({name for run in results.values() for name in run["transports"]})
    figures |= {"ranks": ranks, "transports": transports, "gpu_direct": all(run["direct"] for run in results.values())}
    expects_rdma = any(_devices(fabric, host) for host in results) and not _wants_tcp(replica)
    if expects_rdma and (by_tcp := hosts(lambda run: "Socket" in run["transports"])):
        fix = "check NCCL_IB_HCA, NCCL_NET and the network plugin in the engine, or ask for TCP with NCCL_IB_DISABLE: 1"
        findings.append(finding("all_reduce", by_tcp, f"NCCL falls back to TCP for {replica.name}", fix))
    elif unknown := hosts(lambda run: not run["transports"]):
        what = f"NCCL does not say how {replica.name} was connected"
        findings.append(
            finding("all_reduce", unknown, what, "look for a nccl.conf that turns its logging down", warns=True)
        )
    elif expects_rdma and (copying := hosts(lambda run: run["direct"] is False)):
        what, fix = "NCCL copies through host memory", "install peer memory or dma-buf, for GPUDirect RDMA"
        findings.append(finding("all_reduce", copying, what, fix, warns=True))
    return findings, f"{ranks} ranks by NCCL over {' and '.join(transports) or 'an unknown network'}"


def _mori(__: Fabric, replica: SpanningReplica, results: Results, figures: ReplicaFigures) -> Outcome:
    """The references were made with FP8 dispatch and the test runs in bf16, so they are shown and not judged."""
    head, reference = replica.hosts[0], replica.mori_reference
    measured = results[head]["mori"]
    if not all({"rdma", "xgmi"} <= measured.get(phase, {}).keys() for phase in ("dispatch", "combine")):
        return [finding("mori", [head], "MoRI's test printed no results", "check rackrail_mori_test")], "no results"
    figures |= {"mori": measured, "mori_reference": reference}
    parts = [
        f"{phase} {rates['rdma']:g} RDMA and {rates['xgmi']:g} XGMI GB/s"
        + (f" (MoRI publishes {reference[phase]['rdma']} and {reference[phase]['xgmi']})" if reference else "")
        for phase, rates in measured.items()
    ]
    return [], ", ".join(parts)


_JUDGES = {"verbs": _verbs, "all_reduce": _all_reduce, "mori": _mori}
