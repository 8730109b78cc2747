"""From what the logs show to the likely causes, in order."""

from collections.abc import Iterable, Mapping
from typing import Literal, NotRequired, TypedDict

from .redaction import redacted
from .scanning import Attempt, Match, Scan
from .signatures import CONSEQUENCE, signatures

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
    """`unexplained` has, by log, a first error that no signature knows. One is `overcome` by a later start."""

    findings: list[Finding]
    unexplained: dict[str, str]
    overcome: NotRequired[dict[str, str]]


class _FabricFinding(TypedDict):
    test: str
    status: Literal["warn", "fail"]
    message: str
    fix: str


def diagnose(scans: Mapping[str, Scan], *, by_clock: bool = False) -> Diagnosis:
    """A cause on any node comes before every hint. With `by_clock`, every line begins with its time."""

    def order(match: Match, *, overcome: bool) -> tuple[bool, int, bool, str, int]:
        signature = match.signature
        return overcome, signature.strength, signature.passing, match.line if by_clock else "", match.place

    seen = [
        (source, match, overcome)
        for source, found in scans.items()
        for attempt, overcome in ((found.standing, False), (found.overcome, True))
        for match in _one_for_each_line(attempt.matches)
    ]
    unexplained = _unexplained({source: found.standing for source, found in scans.items()})
    # Drop the consequences. Otherwise the engine's death would be given as the cause of an error that we do not know.
    if unexplained or any(match.signature.is_telling and not overcome for __, match, overcome in seen):
        seen = [entry for entry in seen if entry[1].signature.strength != CONSEQUENCE]
    findings: dict[str, Finding] = {}
    seen_itself = {entry[1].signature.name for entry in seen}
    for source, match, overcome in sorted(seen, key=lambda entry: order(entry[1], overcome=entry[2])):
        others = (signatures()[name] for name in match.signature.alternatives if name not in seen_itself)
        for signature in (match.signature, *others):
            finding = _finding(signature.kind, signature.cause, signature.fix, match.line, source)
            finding["alternative"], finding["overcome"] = signature is not match.signature, overcome
            findings.setdefault(signature.name, finding)
    diagnosis: Diagnosis = {"findings": list(findings.values()), "unexplained": unexplained}
    if past := _unexplained({source: found.overcome for source, found in scans.items()}):
        diagnosis["overcome"] = past
    return diagnosis


def suspects_the_network(diagnosis: Diagnosis) -> bool:
    return any(finding["kind"] in _NETWORK_KINDS and not finding["overcome"] for finding in diagnosis["findings"])


def of_fabric(found: Iterable[_FabricFinding]) -> list[Finding]:
    findings = []
    for result in found:
        if result["status"] == "fail":
            kind = "ports-firewall" if result["test"] == "tcp" else "roce-fabric"
            evidence = f"the test `{result['test']}` fails"
            findings.append(_finding(kind, result["message"], result["fix"], evidence, "the fabric"))
    return findings


def unreachable(host: str, reason: str) -> Finding:
    return _finding(
        "liveness", f"{host} cannot be read.", "Check that it is up, and that `ssh` can log in.", reason, host
    )


def _one_for_each_line(seen: Mapping[str, Match]) -> list[Match]:
    """If several signatures match one line, keep the strongest, and of those the longest match."""
    worst_first = sorted(seen.values(), key=lambda match: (-match.signature.strength, match.length))
    return list({match.place: match for match in worst_first}.values())


def _unexplained(attempts: Mapping[str, Attempt]) -> dict[str, str]:
    """An error that only follows from another is shown if there is nothing better, so that it is not called healthy."""
    errors = {source: attempt.error for source, attempt in attempts.items() if attempt.error}
    matches = [match for attempt in attempts.values() for match in attempt.matches.values()]
    has_better = any(error.is_cause for error in errors.values()) or matches
    return {
        source: redacted(error.text)
        for source, error in errors.items()
        if error.is_cause or not has_better
        if not any(one.signature.is_telling or error.text[:80] in one.line for one in attempts[source].matches.values())
    }


def _finding(kind: str, cause: str, fix: str, line: str, source: str) -> Finding:
    line, half = redacted(line), _EVIDENCE // 2
    evidence = line if len(line) <= _EVIDENCE else f"{line[:half]} ... {line[-half:]}"
    return Finding(kind=kind, cause=cause, fix=fix, evidence=evidence, source=source, alternative=False, overcome=False)
