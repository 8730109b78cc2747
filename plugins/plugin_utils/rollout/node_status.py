"""The status of the nodes themselves, from what each reports of itself and of the others."""

from collections.abc import Collection, Mapping

from ...module_utils.base.names import service_of
from ...module_utils.contracts.maintenance import BY_AN_UPGRADE
from ...module_utils.contracts.membership import Place
from ...module_utils.contracts.roster import Entry
from ...module_utils.service.node_report import NodeReport
from ..base import access
from ..contracts.status import Machine
from ..topology.membership import recall

Reports = Mapping[str, NodeReport]


def entries_of(reports: Reports) -> dict[str, Entry]:
    pairs = (pair for report in reports.values() for pair in report.get("entries", {}).items())
    return dict(sorted(pairs, key=lambda pair: pair[1]["since"]))


def places_of(reports: Reports, hosts: Collection[str]) -> dict[str, Place]:
    """An older map may still have a replica that has gone."""
    stored = {host: report.get("membership") for host, report in reports.items()}
    newest = max(filter(None, stored.values()), key=lambda copy: copy["generation"], default=None)
    return {
        name: place for name, place in recall(stored, hosts).services.items() if newest and name in newest["services"]
    }


def without_strays(reports: Reports, places: Mapping[str, Place]) -> dict[str, NodeReport]:
    """A node that has returned may still have a replica that was moved or removed while it was away."""
    known = set(map(service_of, places))

    def kept(host: str, report: NodeReport) -> NodeReport:
        services = {
            name: state
            for name, state in report["services"].items()
            if not (state.get("is_behind") and service_of(name) in known)
            or (name in places and host in places[name]["gpus"])
        }
        return {**report, "services": services}

    return {host: kept(host, report) if "services" in report else report for host, report in reports.items()}


def is_drained(host: str, reports: Reports) -> bool:
    if "services" in (report := reports.get(host, {})):
        return bool(report.get("maintenance"))
    return bool((entry := entries_of(reports).get(host)) and entry["drained"])


def why_idle(report: NodeReport) -> str | None:
    """Why a node that is up lets none of its replicas take requests."""
    if record := report.get("maintenance_record"):
        reason = "an upgrade" if record["cause"] == BY_AN_UPGRADE else record["reason"]
        return f"drained for {reason}" if reason else "drained"
    if report.get("is_being_upgraded"):
        return "not yet proved since its upgrade, which `rackrail upgrade` finishes"
    if report.get("is_unsure"):
        return "waiting to hear from another node whether it has missed a change; `rackrail deploy` also tells it"
    return None


def machine(host: str, reports: Reports, places: Mapping[str, Place]) -> Machine:
    report, out = reports[host], is_drained(host, reports)
    state, reason = "drained" if out else "in service", why_idle(report) or ""
    if "services" not in report:
        state, reason = "drained" if out else "unreachable", access.reason_of(report)
    elif not reason and "faults" in report and (obstacle := report["faults"]["obstacle"]):
        reason = f"not drained, since {obstacle}"
    return {
        "state": state,
        "reason": reason,
        "replicas": [name for name, place in places.items() if host in place["gpus"]],
        "behind": report.get("behind", []),
        "faults": report["faults"]["found"] if "faults" in report else [],
        "gpus": report.get("gpus", []),
    }
