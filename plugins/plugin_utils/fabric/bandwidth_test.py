"""ib_write_bw on every rail, against the link's rate and against the same two nodes' other rails."""

import statistics
from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Final

from ...module_utils.probes.jobs import BandwidthJob
from ...module_utils.probes.logs import cannot_open_gpu, cannot_register
from .blame import Attempt, Symptom
from .measurements import Absent, BandwidthRun, Measured, Round
from .model import Fabric, Port
from .pairs import rail_pairings
from .report import FabricReport, Finding, conclude, finding, omit, result_of, traced

_TEST: Final = "bandwidth"
_SLOW = "check its PCIe link and ACS with `rackrail check`, then its cable, and PFC on the switch"
_NO_PEER_MEMORY = "install the NIC's driver with peer memory, or a kernel with dma-buf and P2P DMA"


def rounds(fabric: Fabric) -> list[Round]:
    """Each pairing runs once in each direction, since a link that is full both ways gives neither its rate."""
    ports = [port for member in fabric.taking(_TEST) for port in member.ports if port.device]
    return [
        _jobs(fabric, directed)
        for pairs in rail_pairings(ports, mesh=fabric.mesh)
        for directed in (pairs, [(other, one) for one, other in pairs])
    ]


def _jobs(fabric: Fabric, pairs: Sequence[tuple[Port, Port]]) -> Round:
    members = {port.host: fabric.members[port.host] for pair in pairs for port in pair}
    jobs: dict[str, BandwidthJob] = {
        host: {
            **member.perftest,
            "timeout": member.timeout,
            "remembers": not fabric.requested,
            "servers": [],
            "clients": [],
            "peers": [],
        }
        for host, member in members.items()
    }
    for client, server in pairs:
        job = jobs[client.host]
        job["clients"].append({**client.record(), "peer": server.host, "target": members[server.host].address})
        job["peers"] = sorted({*job["peers"], server.host})
        jobs[server.host]["servers"].append(server.record())
    return jobs


def judge(fabric: Fabric, report: FabricReport, measured: Measured) -> None:
    if not (fabric.taking(_TEST) or fabric.held_back(_TEST)):
        return
    runs = [
        (fabric.port(host, run["rail"]), fabric.port(run["peer"], run["rail"]), run)
        for host, measurements in measured.items()
        for run in measurements
        if run["test"] == _TEST
    ]
    left_out = _left_out(fabric, measured)
    if not runs:
        why = "it could run on no two nodes" if left_out else "no two nodes have RDMA on one rail"
        omit(report, _TEST, "skipped" if left_out else "not_applicable", why, left_out)
        return

    of_hosts: dict[tuple[str, str], dict[int | None, float]] = defaultdict(dict)
    best: dict[Port, dict[str, float]] = defaultdict(dict)
    for source, target, run in runs:
        if run["gbps"] is None:
            continue
        of_hosts[source.host, target.host][source.rail] = run["gbps"]
        for port, direction in ((source, "out"), (target, "in")):
            best[port][direction] = max(best[port].get(direction, 0), run["gbps"])
    # Each port is rated with its best partner, so that one bad port does not lower the others' figures.
    for port, directions in best.items():
        result_of(report, port).update({"gbps": min(directions.values()), "proven": True})
    refusals = {
        fabric.port(host, result["rail"]): result["error"]
        for host, measurements in measured.items()
        for result in measurements
        if result["test"] == "server" and cannot_register(result["error"])
    }
    refusals |= {source: error for source, __, run in runs if cannot_register(error := run["error"] or "")}
    attempts = [
        Attempt(source, target, _symptom(fabric, report, source, target, run, of_hosts[source.host, target.host]))
        for source, target, run in runs
        if source not in refusals and target not in refusals
    ]
    findings = traced(_TEST, attempts, directed=True) + left_out
    if refusals:
        what = f"cannot register its memory ({next(iter(refusals.values()))})"
        findings.insert(0, finding(_TEST, list(refusals), what, _NO_PEER_MEMORY))
    members = [fabric.members[host] for host in dict.fromkeys(source.host for source, *__ in runs)]
    if on_host := [member.name for member in members if member.has_gpus and member.perftest["runtime"] == "host"]:
        # The floor is for a GPU's own path to its NIC. The host's memory is shared by all rails.
        for found in findings:
            if found["fix"].endswith(_SLOW) and any(culprit["host"] in on_host for culprit in found["culprits"]):
                found["status"] = "warn"
        what, fix = "was measured from host memory", "install ROCm or CUDA there, and deploy, to test the GPUs' path"
        findings.append(finding(_TEST, on_host, what, fix, warns=True))
    conclude(report, _TEST, findings, _detail(fabric, runs), (member.name for member in members))


def _left_out(fabric: Fabric, measured: Measured) -> list[Finding]:
    findings = []
    if busy := [host for host in fabric.held_back(_TEST) if any(port.device for port in fabric.members[host].ports)]:
        fix = "stop it, or test anyway with --beside-engines"
        findings.append(finding(_TEST, busy, "bandwidth was not measured, since an engine runs", fix, warns=True))
    if absent := [host for host, found in measured.items() if Absent(test="absent") in found]:
        what = f"bandwidth was not measured, since there is no {fabric.members[absent[0]].perftest['program']}"
        findings.append(finding(_TEST, absent, what, "`rackrail deploy --tags fabric` builds it", warns=True))
    return findings


def _symptom(
    fabric: Fabric,
    report: FabricReport,
    source: Port,
    target: Port,
    run: BandwidthRun,
    rails: Mapping[int | None, float],
) -> Symptom | None:
    if run["gbps"] is None:
        fix = "check that the switch passes RoCE (UDP 4791) in its traffic class, and `dmesg`"
        if source.infiniband or cannot_open_gpu(run["error"] or ""):
            fix = "check `dmesg`"
        return Symptom(f"fails ib_write_bw ({run['error']})", fix)
    member, others = fabric.members[source.host], [gbps for rail, gbps in rails.items() if rail != source.rail]
    rate = min(result_of(report, port)["rate_gbps"] or 0 for port in (source, target))
    if run["gbps"] < member.floor * rate:
        measure = f"{run['gbps']:.4g} Gb/s, under the floor of {member.floor * rate:.4g} for a link of {rate:g}"
    elif others and run["gbps"] < member.evenness * statistics.median(others):
        measure = f"{run['gbps']:.4g} Gb/s, where the other rails' median is {statistics.median(others):.4g}"
    else:
        return None
    return Symptom(f"sends {measure}", _SLOW, f"receives {measure}")


def _detail(fabric: Fabric, runs: Sequence[tuple[Port, Port, BandwidthRun]]) -> str:
    figures = [run["gbps"] for __, __, run in runs if run["gbps"] is not None]
    memories = {
        "host memory"
        if fabric.members[source.host].perftest["runtime"] == "host"
        else "GPU memory" + (" by dma-buf" if run["dmabuf"] else "")
        for source, __, run in runs
    }
    span = f"{min(figures):.4g} to {max(figures):.4g} Gb/s" if figures else "no figure"
    return f"{span} in {len(runs)} runs, from {' and '.join(sorted(memories))}"
