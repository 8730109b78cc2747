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


def events_in(raw: Mapping[str, Any]) -> Iterator[Event]:
    """Translate one of ansible-runner's events."""
    data, kind = raw.get("event_data", {}), _KINDS.get(raw["event"])
    if kind is None:
        for line in without_colour(raw.get("stdout", "")).splitlines():
            if found := PROGRESS_LINE.fullmatch(line):
                yield Event(found["host"], "progress", found["text"])
    elif not data["task_action"].endswith(_BOOKKEEPING):
        changed = kind == "ok" and data["res"].get("changed")
        yield Event(data["host"], "changed" if changed else kind, data["task"].rpartition(" : ")[2])
        if kind == "ok" and data["task_action"] == "rackrail.vllm.plan":
            yield from (Event(data["host"], "notice", text) for text in data["res"].get("work", {}).get("outages", ()))
