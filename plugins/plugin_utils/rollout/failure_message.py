"""Why a start failed, for the operator."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from ...module_utils.engine.engine_log import CAUSE, earliest
from ...module_utils.service.releases import engine_unit
from ..base.problems import listing
from ..diagnosis.findings import diagnose
from ..diagnosis.scanning import scan


def failure_message(service: str, verdict: Mapping[str, Any], logs: Mapping[str, Mapping[str, Any]]) -> str:
    """The first real error of any node, or else what the verification saw."""
    seen = str(verdict.get("msg", "the verification did not run")).strip().rstrip(".")
    if rail_faults := verdict.get("rail_faults"):
        faults = "; ".join(f"{host}: {fault}" for host, own in rail_faults for fault in own)
        fix = "Check the rails' settings, the cables and the switch's MTU."
        return f"{faults}.\n  The new rails failed their test, and the old ones are back. {fix}"
    if verdict.get("wrong_answer"):
        return (
            f"services.{service}: {seen}.\n  Suspect the weights, a quantised KV cache or the all-to-all backend. "
            "If a healthy copy of this model would answer so, set the service's `verify`."
        )
    if verdict.get("unseen_in_log"):
        return (
            f"services.{service}: it answers correctly, but {seen}.\n  The engine may have gone on without what was "
            f"asked for: see `journalctl -u {engine_unit(service)}`. If it only words that otherwise, set `verify_log`."
        )
    errors = {host: log["error"] for host, log in logs.items() if log.get("error")}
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
        f"{'Or: ' * own['alternative']}{own['cause']} {own['fix']}"
        for own in diagnose({host: scan([error])})["findings"]
    ]
    fix = "\n  ".join([*known, f"Mend that, and run again. {journal} on {host} has the whole log."])
    return f"{host}: services.{service}: {error}\n  {fix}"
