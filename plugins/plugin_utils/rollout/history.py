"""The cluster's history, from each host's own."""

from collections.abc import Mapping
from typing import TypedDict

from ...module_utils.base.history import Event
from ..base import access
from ..contracts.status import History, HistoryEvent


class HistoryReport(TypedDict, total=False):
    """A host that could not be asked has only Ansible's `msg`."""

    events: list[Event]
    msg: str


def joined(reports: Mapping[str, HistoryReport]) -> History:
    """What one run has done alike on several hosts is one event."""
    told = sorted(
        ((one, host) for host, of in reports.items() for one in of.get("events", ())), key=lambda at: at[0]["time"]
    )
    events, latest = list[HistoryEvent](), dict[object, HistoryEvent]()
    for event, host in told:
        key = (event["run"], event["kind"], event["subject"], event["text"])
        if event["run"] and key in latest and host not in latest[key]["hosts"]:
            latest[key]["hosts"] = sorted([*latest[key]["hosts"], host])
            continue
        time, who, kind, subject, text = event["time"], event["who"], event["kind"], event["subject"], event["text"]
        latest[key] = HistoryEvent(time=time, who=who, kind=kind, subject=subject, text=text, hosts=[host])
        events.append(latest[key])
    missing = {host: access.reason_of(report) for host, report in reports.items() if "events" not in report}
    return {"events": events, "missing": missing}
