"""A diagnosis of a cluster's journals, in which every line begins with its time: each replica's latest failure."""

from collections.abc import Mapping
from dataclasses import replace

from .findings import Diagnosis, diagnose
from .scanning import Attempt, Scan, time_of


def diagnose_replicas(replicas: Mapping[str, Mapping[str, Scan]]) -> Diagnosis:
    """The scans are by replica and host. The latest failure comes first."""
    narrowed = {replica: _latest(_without_stops(scans)) for replica, scans in replicas.items()}
    whole: Diagnosis = {"findings": [], "unexplained": {}}
    for replica in sorted(narrowed, key=lambda name: _time_of_failure(narrowed[name]), reverse=True):
        found = diagnose({f"{host} {replica}": scan for host, scan in narrowed[replica].items()}, by_clock=True)
        # Replicas on one node have the same lines from its kernel.
        known = {(finding["cause"], finding["evidence"]) for finding in whole["findings"]}
        whole["findings"] += (one for one in found["findings"] if (one["cause"], one["evidence"]) not in known)
        whole["unexplained"] |= found["unexplained"]
        if "overcome" in found:
            whole["overcome"] = whole.get("overcome", {}) | found["overcome"]
    whole["findings"].sort(key=lambda finding: finding["overcome"])
    return whole


def _time_of_failure(scans: Mapping[str, Scan]) -> str:
    return max((attempt.time for scan in scans.values() for attempt in (scan.standing, scan.overcome)), default="")


def _latest(scans: Mapping[str, Scan]) -> dict[str, Scan]:
    """A node's failure is an earlier one if that node had started again before another failed."""
    latest = _time_of_failure(scans)

    def unless_earlier(attempt: Attempt) -> Attempt:
        return Attempt() if attempt.ended and attempt.ended < latest else attempt

    stands = any(scan.standing for scan in scans.values())
    return {
        host: Scan(unless_earlier(scan.standing), Attempt() if stands else unless_earlier(scan.overcome))
        for host, scan in scans.items()
    }


def _without_stops(scans: Mapping[str, Scan]) -> dict[str, Scan]:
    """Once one node's engine is being stopped, the others complain until theirs are too."""
    cleaned = {}
    for host, scan in scans.items():
        stops = [stop for other, peer in scans.items() if other != host for stop in peer.stops]
        cleaned[host] = Scan(_before_a_stop(scan.standing, stops), _before_a_stop(scan.overcome, stops))
    return cleaned


def _before_a_stop(attempt: Attempt, stops: list[str]) -> Attempt:
    stop = min((time for time in stops if time > attempt.began), default=None)
    if stop is None or not attempt.has_stopped:
        return attempt

    def counts(line: str) -> bool:
        return time_of(line) < stop or "rackrail: " in line or " kernel: " in line

    # A known cause stays, since a peer's clock may be behind.
    matches = {name: one for name, one in attempt.matches.items() if one.signature.strength == 0 or counts(one.line)}
    return replace(
        attempt, matches=matches, error=attempt.error if attempt.error and counts(attempt.error.line) else None
    )
