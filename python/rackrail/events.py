"""Progress, as a listener is told of it."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any, Literal

from ansible_collections.rackrail.vllm.plugins.plugin_utils.base.progress import PROGRESS_LINE

Kind = Literal["started", "progress", "ok", "changed", "failed", "notice"]

_COLOUR = re.compile(r"\x1b\[[0-9;]*m")
_KINDS: dict[str, Kind] = {
    "runner_on_start": "started",
    "runner_on_ok": "ok",
    "runner_on_failed": "failed",
    "runner_on_unreachable": "failed",
}
_BOOKKEEPING = ("include_role", "include_tasks", "validate_argument_spec", "set_fact")


@dataclass(frozen=True)
class Event:
    """`text` is a task's name; for "progress" how far a long task has come; for "notice" what is about to stop."""

    host: str
    kind: Kind
    text: str


def without_colour(text: str) -> str:
    return _COLOUR.sub("", text).replace("\r", "")


def is_unreachable(raw: Mapping[str, Any]) -> bool:
    """Discovery succeeds on a host that it cannot reach, and leaves it to the plan to report that."""
    data = raw.get("event_data", {})
    is_discovery = raw["event"] == "runner_on_ok" and data["task_action"] == "rackrail.vllm.discover"
    return raw["event"] == "runner_on_unreachable" or (is_discovery and "reason" in data["res"])


def events_in(raw: Mapping[str, Any]) -> Iterator[Event]:
    """Translate one of ansible-runner's events."""
    data, kind = raw.get("event_data", {}), _KINDS.get(raw["event"])
    if kind is None:
        for line in without_colour(raw.get("stdout", "")).splitlines():
            if found := PROGRESS_LINE.fullmatch(line):
                yield Event(found["host"], "progress", found["text"])
    elif not data["task_action"].endswith(_BOOKKEEPING):
        changed = kind == "ok" and data["res"].get("changed")
        kind = "failed" if is_unreachable(raw) else "changed" if changed else kind
        yield Event(data["host"], kind, data["task"].rpartition(" : ")[2])
        if kind == "ok" and data["task_action"] == "rackrail.vllm.plan":
            yield from (Event(data["host"], "notice", text) for text in data["res"].get("work", {}).get("outages", ()))
