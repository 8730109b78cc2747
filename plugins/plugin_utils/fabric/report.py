"""What the tests have found, as data and in words."""

from collections.abc import Collection, Iterable, Sequence
from typing import Any, Literal, TypedDict

from ..base.problems import listing
from ..settings.fabric import TESTS
from .blame import Attempt, Blame, blame
from .model import Fabric, Port

FORMAT = 1
_FINDINGS_TOLD = 20

Status = Literal["pass", "warn", "fail", "skipped", "not_applicable"]


class Culprit(TypedDict):
    """If the whole node is at fault, only `host` is set."""

    host: str
    rail: int | None
    interface: str | None
    device: str | None


class Finding(TypedDict):
    test: str
    status: Literal["warn", "fail"]
    culprits: list[Culprit]
    message: str
    fix: str


class TestResult(TypedDict):
    """`hosts` took part. A test that could have run and did not is `skipped`, which does not count as a pass."""

    status: Status
    detail: str
    hosts: list[str]


class PortResult(TypedDict):
    """`proven` means that full-size packets or RDMA writes have passed between it and a partner.

    `gbps` is that of its slower direction, with its best partner.
    """

    rail: int | None
    interface: str | None
    device: str | None
    gpu: int | None
    address: str | None
    rate_gbps: float | None
    rdma_mtu: int | None
    gid_index: int | None
    gbps: float | None
    proven: bool


class ReplicaFigures(TypedDict, total=False):
    """Each test in the engine adds its keys. `mori_reference` is a row of data/fabric.yml."""

    memlock: int | str
    ranks: int
    transports: list[str]
    addresses: list[str]
    gpu_direct: bool
    mori: dict[str, dict[str, float]]
    mori_reference: dict[str, Any] | None


class FabricReport(TypedDict):
    format: int
    ok: bool
    tests: dict[str, TestResult]
    findings: list[Finding]
    ports: dict[str, list[PortResult]]
    replicas: dict[str, ReplicaFigures]


def blank(fabric: Fabric) -> FabricReport:
    def unread(port: Port) -> PortResult:
        return {
            "rail": port.rail,
            "interface": port.interface,
            "device": port.device,
            "gpu": port.gpu,
            "address": port.address,
            "rate_gbps": None,
            "rdma_mtu": None,
            "gid_index": None,
            "gbps": None,
            "proven": False,
        }

    return {
        "format": FORMAT,
        "ok": True,
        "tests": {test: {"status": "skipped", "detail": "not asked for", "hosts": []} for test in TESTS},
        "findings": [],
        "ports": {name: [unread(port) for port in member.ports] for name, member in fabric.members.items()},
        "replicas": {},
    }


def result_of(report: FabricReport, port: Port) -> PortResult:
    return next(result for result in report["ports"][port.host] if result["rail"] == port.rail)


def finding(
    test: str, culprits: Sequence[Port | str], what: str, fix: str, *, warns: bool = False, subject: str = ""
) -> Finding:
    ports = [Port(culprit, None, None, None) if isinstance(culprit, str) else culprit for culprit in culprits]
    return {
        "test": test,
        "status": "warn" if warns else "fail",
        "culprits": [{"host": p.host, "rail": p.rail, "interface": p.interface, "device": p.device} for p in ports],
        "message": f"{subject or listing(map(str, culprits))}: {what}; {fix}",
        "fix": fix,
    }


def traced(test: str, attempts: Iterable[Attempt], *, directed: bool = False) -> list[Finding]:
    """Each rail is judged by itself."""
    rails: dict[int | None, list[Attempt]] = {}
    for attempt in attempts:
        rails.setdefault(attempt.source.rail, []).append(attempt)
    return [worded(test, verdict) for on_rail in rails.values() for verdict in blame(on_rail, directed=directed)]


def worded(test: str, verdict: Blame) -> Finding:
    ports, symptom = verdict.ports, verdict.symptom
    if verdict.scope == "port":
        return finding(test, ports, (verdict.is_incoming and symptom.incoming) or symptom.what, symptom.fix)
    if verdict.scope == "either":
        return finding(test, ports, symptom.what, symptom.fix, subject=" or ".join(map(str, ports)))
    rail = "the cluster addresses" if ports[0].rail is None else f"rail {ports[0].rail}"
    subject = f"{rail} ({listing(map(str, ports))})"
    if verdict.scope == "rail":
        return finding(
            test, ports, f"every port {symptom.what}", f"look for what they share, and {symptom.fix}", subject=subject
        )
    fix = "check the links between the switches; the full mesh shows every pair"
    return finding(test, ports, f"each works with some partners, and with others {symptom.what}", fix, subject=subject)


def conclude(report: FabricReport, test: str, findings: Sequence[Finding], detail: str, hosts: Iterable[str]) -> None:
    statuses = {found["status"] for found in findings}
    status: Status = "fail" if "fail" in statuses else "warn" if statuses else "pass"
    _record(report, test, {"status": status, "detail": detail, "hosts": list(dict.fromkeys(hosts))}, findings)


def omit(report: FabricReport, test: str, status: Status, why: str, findings: Sequence[Finding] = ()) -> None:
    _record(report, test, {"status": status, "detail": why, "hosts": []}, findings)


def _record(report: FabricReport, test: str, result: TestResult, findings: Sequence[Finding]) -> None:
    report["tests"][test] = result
    report["findings"] = [*(found for found in report["findings"] if found["test"] != test), *findings]
    report["ok"] = not any(found["status"] == "fail" for found in report["findings"])


def notices(report: FabricReport, tests: Collection[str]) -> list[str]:
    return _told([found for found in report["findings"] if found["status"] == "warn" and found["test"] in tests])


def failure_message(report: FabricReport) -> str:
    failures = [found for found in report["findings"] if found["status"] == "fail"]
    tests = ", ".join(dict.fromkeys(found["test"] for found in failures))
    return "\n".join(
        [*_told(failures), f"To go on regardless, add to that host's variables: rackrail_waive: [{tests}]"]
    )


def _told(findings: Sequence[Finding]) -> list[str]:
    untold = len(findings) - _FINDINGS_TOLD
    more = [f"And {untold} more, which `rackrail check --fabric --json` lists."] if untold > 0 else []
    return [*(f"{found['message']}." for found in findings[:_FINDINGS_TOLD]), *more]
