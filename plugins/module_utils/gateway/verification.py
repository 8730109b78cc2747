"""Asking this host's gateway, as a client would."""

from __future__ import annotations

import dataclasses
import hashlib
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TypedDict

from ..answers.proving import ask
from ..base.system import NodeError, read_stored, tries
from ..contracts.door import RELAY_PORT
from ..contracts.gateway import LOOPBACK, SETTINGS_HEADER, own_name
from ..contracts.release import Check, Task
from ..door import closing
from ..engine.client import Endpoint, Unproven
from ..relay.routes import HEALTH, MODELS
from . import files

_START_SECONDS, _DOOR_SECONDS = 30, 10
_SEE_LOG = f"See `journalctl --unit {files.RELAY_UNIT}`."


class Question(TypedDict):
    """A known answer of `service`, whose engines know it as `model`."""

    service: str
    model: str
    task: Task
    check: Check


def await_settings(text: str) -> None:
    """Return once the relay goes by these, so that a revoked key is refused by then."""
    relay, fault = Endpoint(LOOPBACK, RELAY_PORT, timeout=5), "It still uses its old settings"
    for __ in tries(_START_SECONDS, 0.1):
        try:
            with relay.reply("/metrics", None, None) as reply:
                if reply.getheader(SETTINGS_HEADER) == hashlib.sha256(text.encode()).hexdigest():
                    return
                fault = fault if reply.status == 200 else reply.read().decode()
        except Unproven as failure:
            fault = f"It does not answer ({failure})"
    raise NodeError(f"The gateway's relay has not started. {fault}. {_SEE_LOG}")


def _endpoint(timeout: float) -> Endpoint:
    record, secrets = read_stored(files.RECORD, files.Record), files.read_secrets()
    if not (record and record["runs_here"]):
        raise Unproven("it is not deployed")
    return Endpoint(
        "127.0.0.1", record["door"]["port"], secrets["own_key"], timeout, None, secrets["certificate"] or None
    )


def fault_of_gateway() -> str | None:
    """No engine is asked."""
    try:
        gateway = _endpoint(5)
        gateway.json(MODELS)
        is_aside = closing.read_states().get("gateway") == "aside"
        return None if is_aside or gateway.status(HEALTH) == 200 else "it reaches no service that is ready"
    except Unproven as failure:
        return str(failure)


def verify(questions: Sequence[Question], timeout: float) -> None:
    def fault(question: Question) -> str | None:
        said = None
        # A door that has just opened is found by the next check.
        for __ in tries(_DOOR_SECONDS, 0.5):
            try:
                ask(gateway, question["task"], own_name(question["service"], question["model"]), question["check"])
                return None
            except Unproven as failure:
                if "answered 503" not in (said := f"{question['service']}: {failure}"):
                    break
        return said

    try:
        gateway = _endpoint(timeout)
        # For a moment after a reload, the old configuration still answers.
        if not any(dataclasses.replace(gateway, key=None).status(MODELS) == 401 for __ in tries(_DOOR_SECONDS, 0.2)):
            raise Unproven(f"port {gateway.port} does not refuse a request that has no key")
    except Unproven as failure:
        raise NodeError(f"The gateway does not work: {failure}. {_SEE_LOG}") from failure
    with ThreadPoolExecutor(16) as pool:
        faults = list(filter(None, pool.map(fault, questions)))
    if faults:
        fix = (
            "Check that this host reaches the service's own port. "
            "If you gave the service a certificate, its chain must include the root CA."
        )
        raise NodeError(
            "\n".join(
                ["The gateway runs with its new settings, but not all answers come through it.", *faults, f"  {fix}"]
            )
        )
