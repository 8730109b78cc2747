"""The gateway's status and its usage, from what each host reports."""

from collections.abc import Iterable, Mapping
from typing import TypedDict, cast

from ....module_utils.contracts.gateway import Gateway, UsageRow
from ....module_utils.service.node_report import NodeReport
from ...base import access
from ...contracts.status import GatewayStatus, Usage
from ...rollout.status import Described
from ...settings.cluster import AUTHORITY_COPY
from ...settings.credentials import GATEWAY_KEY

_GROUPED_BY = ("day", "key", "model")


class UsageReport(TypedDict, total=False):
    """A host that could not be asked has only Ansible's `msg`."""

    usage: list[UsageRow]
    gateway: Gateway | None
    msg: str


def newest(records: Iterable[Gateway | None]) -> Gateway | None:
    return max(filter(None, records), key=lambda record: record["generation"], default=None)


def gateway_hosts(named: Iterable[str], records: Iterable[Gateway | None]) -> list[str]:
    """Those that the inventory names, and those that run it or have run it."""
    record = newest(records)
    return list(
        dict.fromkeys([*named, *(dict(record["hosts"]) if record else ()), *(record["former_hosts"] if record else ())])
    )


def gateway_status(described: Described, reports: Mapping[str, NodeReport]) -> GatewayStatus | None:
    wanted, folder = described["gateway"], described["credentials_path"]
    record = newest(report.get("gateway") for report in reports.values())
    if not (record and record["hosts"]):
        if not (wanted and wanted["is_wanted"]):
            return None
        return GatewayStatus(
            condition="down",
            healthy=False,
            detail="not deployed",
            url="",
            hosts=[],
            key_files={},
            models={},
            certificate_file=None,
        )

    def fault_on(host: str) -> str | None:
        if (report := reports.get(host)) is None:
            return None
        if "services" not in report:
            return f"it cannot be asked: {access.reason_of(report)}"
        own = report.get("gateway")
        is_behind = own and own["generation"] < record["generation"]
        return (
            "it has old settings or keys, until `rackrail deploy` reaches it" if is_behind else report["gateway_fault"]
        )

    addresses = dict(record["hosts"])
    faults = {host: fault for host in addresses if (fault := fault_on(host))}
    drained = {host: "it is drained" for host in addresses if reports.get(host, {}).get("maintenance")}
    # One that works, so that the URL does while another is down.
    host = min(addresses, key=lambda host: (host in faults, host in drained))
    url_host = {**addresses, **described["url_hosts"], **(wanted["hosts"] if wanted else {})}[host]
    given = wanted["certificate_file"] if wanted and record["tls"] else None
    return {
        "condition": "down" if len(faults) == len(addresses) else "degraded" if faults or drained else "healthy",
        "healthy": not faults,
        "detail": "; ".join(f"on {host} {why}" for host, why in (drained | faults).items()) or "it takes requests",
        "url": f"{'https' if record['tls'] else 'http'}://{url_host}:{record['port']}/v1",
        "hosts": list(addresses),
        "key_files": {name: f"{folder}/{GATEWAY_KEY}{name}.key" for name in record["keys"]},
        "models": {name: key["models"] for name, key in record["keys"].items()},
        "certificate_file": f"{folder}/{AUTHORITY_COPY}" if record["names"] else given,
    }


def summed_usage(reports: Mapping[str, UsageReport]) -> Usage:
    """A former host that has left the inventory is not asked, and so is not `missing`."""
    sums: dict[tuple[object, ...], dict[str, int]] = {}
    for row in (cast("dict[str, int]", row) for report in reports.values() for row in report.get("usage", ())):
        total = sums.setdefault(tuple(row[name] for name in _GROUPED_BY), {})
        for name in (name for name in UsageRow.__annotations__ if name not in _GROUPED_BY):
            total[name] = total.get(name, 0) + row[name]
    hosts = gateway_hosts((), (report.get("gateway") for report in reports.values())) or list(reports)
    silent = (host for host in hosts if host in reports and "usage" not in reports[host])
    return {
        "usage": [cast("UsageRow", dict(zip(_GROUPED_BY, group, strict=True)) | sums[group]) for group in sorted(sums)],
        "missing": {host: access.reason_of(reports[host]) for host in silent},
    }
