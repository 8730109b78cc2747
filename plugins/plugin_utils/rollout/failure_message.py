"""Why a start failed, for the operator."""

from collections.abc import Mapping
from typing import Literal, TypedDict

from ...module_utils.contracts.proof import Fault
from ...module_utils.engine.engine_log import CAUSE, LoggedError, earliest
from ...module_utils.proof.words import fault_lines
from ...module_utils.service.releases import engine_unit
from ..base.problems import listing
from ..diagnosis.findings import diagnose
from ..diagnosis.scanning import scan


class Verification(TypedDict, total=False):
    """The result of the verify or the prove module, or by host those of the test of new `rails`."""

    msg: str
    wrong_answer: bool
    unseen_in_log: bool
    fault: Fault
    rails: dict[str, dict[Literal["faults"], list[str]]]


class Log(TypedDict, total=False):
    """The result of the first_error module."""

    error: LoggedError | None
    unreachable: bool


def endpoint_failure(service: str, verdict: Verification) -> str:
    """For a release that has been accepted, which a failure does not undo."""
    advice = "`rackrail status` says what its supervisors are doing. `rackrail stop` and a new deployment restart it."
    return f"{failure_message(service, verdict, {})}\n  {advice}"


def failure_message(service: str, verdict: Verification, logs: Mapping[str, Log]) -> str:
    """The first real error of any node, or else what the verification saw."""
    seen = str(verdict.get("msg", "the verification did not run")).strip().rstrip(".")
    if tested := verdict.get("rails"):
        faults = "; ".join(f"{host}: {fault}" for host, result in tested.items() for fault in result["faults"])
        fix = "Check the rails' settings, the cables and the switch's MTU."
        return f"{faults}.\n  The new rails failed their test, and the old ones are back. {fix}"
    if fault := verdict.get("fault"):
        what = f"services.{service}: the new release fails the check `{fault['check']}`: {fault['what']}."
        return "\n  ".join([what, *fault_lines(fault)])
    if verdict.get("wrong_answer"):
        return (
            f"services.{service}: {seen}.\n  Suspect the weights, a quantised KV cache or the all-to-all backend. "
            "If a healthy copy of this model would answer so, set the service's `verify`."
        )
    if verdict.get("unseen_in_log"):
        return (
            f"services.{service}: it answers correctly, but {seen}.\n  The engine may have gone on without what was "
            f"asked for: see `journalctl -u {engine_unit(service)}`. "
            "If its log only uses different words, set `verify_log`."
        )
    errors = {host: logged for host, log in logs.items() if (logged := log.get("error"))}
    lost = [host for host, log in logs.items() if log.get("unreachable")]
    host = earliest(errors)
    if lost and (host is None or errors[host]["kind"] != CAUSE):
        return (
            f"{listing(lost)}: services.{service}: the node was lost during the start.\n  Bring it back, and run again."
        )
    journal = f"`journalctl -u {engine_unit(service)}`"
    if host is None:
        return f"services.{service}: {seen}.\n  {journal} on its nodes has the whole log."
    error = errors[host]["text"]
    known = [
        f"{'Or: ' if finding['alternative'] else ''}{finding['cause']} {finding['fix']}"
        for finding in diagnose({host: scan([error])})["findings"]
    ]
    fix = "\n  ".join([*known, f"Fix that, and run again. {journal} on {host} has the whole log."])
    return f"{host}: services.{service}: {error}\n  {fix}"
