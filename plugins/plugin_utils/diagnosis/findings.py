"""From what the logs show to the likely causes, in order."""

from collections.abc import Iterable, Mapping
from typing import Any, TypedDict

from .redaction import redacted
from .scanning import CONSEQUENCE, Match, Scan, Signature, signatures

_EVIDENCE = 600
_NETWORK_KINDS = ("addressing", "interface-selection", "roce-fabric", "ports-firewall")


class Finding(TypedDict):
    """An `alternative` is another cause of the same `evidence`. `overcome`: a start has succeeded since."""

    kind: str
    cause: str
    fix: str
    evidence: str
    source: str
    alternative: bool
    overcome: bool


class Diagnosis(TypedDict):
    """`unexplained` has, by log, a first error that no signature knows."""

    findings: list[Finding]
    unexplained: dict[str, str]


def diagnose(scans: Mapping[str, Scan], *, by_clock: bool = False) -> Diagnosis:
    """A cause on any node comes before every hint. With `by_clock`, every line begins with its time."""

    def order(match: Match, *, overcome: bool) -> tuple[Any, ...]:
        signature = match.signature
        return overcome, signature.strength, signature.passing, match.line if by_clock else "", match.place

    seen = [
        (source, match, overcome)
        for source, found in scans.items()
        for matches, overcome in ((found.standing, False), (found.overcome, True))
        for match in _one_for_each_line(matches)
    ]
    unexplained = {
        source: redacted(found.error) for source, found in scans.items() if found.error and not _explains(found)
    }
    # Else the engine's death would pass for the reason of an error that we do not know.
    if unexplained or any(_is_telling(own.signature) and not overcome for __, own, overcome in seen):
        seen = [entry for entry in seen if entry[1].signature.strength != CONSEQUENCE]
    findings: dict[str, Finding] = {}
    seen_itself = {entry[1].signature.name for entry in seen}
    for source, match, overcome in sorted(seen, key=lambda entry: order(entry[1], overcome=entry[2])):
        others = (signatures()[name] for name in match.signature.alternatives if name not in seen_itself)
        for signature in (match.signature, *others):
            finding = _finding(signature.kind, signature.cause, signature.fix, match.line, source)
            finding["alternative"], finding["overcome"] = signature is not match.signature, overcome
            findings.setdefault(signature.name, finding)
    return {"findings": list(findings.values()), "unexplained": unexplained}


def suspects_the_network(diagnosis: Diagnosis) -> bool:
    return any(own["kind"] in _NETWORK_KINDS and not own["overcome"] for own in diagnosis["findings"])


def of_fabric(found: Iterable[Mapping[str, Any]]) -> list[Finding]:
    def finding(test: str, message: str, fix: str) -> Finding:
        kind = "ports-firewall" if test == "tcp" else "roce-fabric"
        return _finding(kind, message, fix, f"the test `{test}` fails", "the fabric")

    return [finding(own["test"], own["message"], own["fix"]) for own in found if own["status"] == "fail"]


def unreachable(host: str, reason: str) -> Finding:
    return _finding("liveness", f"{host} cannot be read.", "See that it is up, and that `ssh` gets in.", reason, host)


def _one_for_each_line(seen: Mapping[str, Match]) -> list[Match]:
    """The most telling signature has the line, and of those the one that spells out most of it."""
    worst_first = sorted(seen.values(), key=lambda own: (-own.signature.strength, own.length))
    return list({match.place: match for match in worst_first}.values())


def _is_telling(signature: Signature) -> bool:
    return signature.strength != CONSEQUENCE and not signature.passing


def _explains(found: Scan) -> bool:
    return any(_is_telling(own.signature) or str(found.error)[:80] in own.line for own in found.standing.values())


def _finding(kind: str, cause: str, fix: str, line: str, source: str) -> Finding:
    line, half = redacted(line), _EVIDENCE // 2
    evidence = line if len(line) <= _EVIDENCE else f"{line[:half]} ... {line[-half:]}"
    return {
        "kind": kind,
        "cause": cause,
        "fix": fix,
        "evidence": evidence,
        "source": source,
        "alternative": False,
        "overcome": False,
    }
