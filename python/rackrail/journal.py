"""The lines that Rackrail's units have written to one node's journal."""

import json
import re
from collections.abc import Callable, Collection, Iterator, Mapping
from datetime import UTC, datetime
from typing import TYPE_CHECKING, Any, Literal, TypedDict, cast

from ansible_collections.rackrail.vllm.plugins.module_utils.base.names import service_of
from rackrail.errors import ClusterError
from rackrail.printable import printable_lines
from rackrail.ssh.root import lines_as_root

if TYPE_CHECKING:
    from rackrail.ssh.connection import Connection

Part = Literal["engine", "door", "relay", "router"]

_UNIT = re.compile(r"rackrail-(?P<part>engine|door|relay|router)@(?P<replica>[\w.-]+)\.service", re.ASCII)
# Without --all, a message over 4 kB comes as null.
_AS_JSON = ("--all", "--output=json", "--output-fields=MESSAGE,UNIT,_SYSTEMD_UNIT,_PID")


class LogLine(TypedDict):
    """`time` is the node's, in UTC and ISO 8601. For any part but an engine, `replica` is the service's name."""

    time: str
    host: str
    service: str
    replica: str
    part: Part
    text: str


class Journal:
    """One node's journal, whose cursor survives a reconnection. With no `services`, it reads them all."""

    def __init__(self, host: str, services: Collection[str]) -> None:
        self._host, self._services = host, services
        self._cursor: str | None = None
        self._shown: set[str] = set()
        self.services_found: set[str] = set()

    def recent(self, connection: "Connection", count: int) -> list[LogLine]:
        # The cursor is read first, so that no line falls between this and `follow`.
        self._cursor = next((entry["__CURSOR"] for entry in list(_entries(connection, "--lines=1"))), None)
        # By their exact names: journalctl fails on a pattern that matches nothing.
        listed = lines_as_root(connection, ["journalctl", "--quiet", "--field=_SYSTEMD_UNIT"])
        units = [unit for name in listed if (unit := _UNIT.fullmatch(name.decode(errors="replace")))]
        self.services_found = {service_of(unit["replica"]) for unit in units}
        wanted = [f"--unit={unit[0]}" for unit in units if self._wants(unit)]
        entries = list(_entries(connection, f"--lines={count}", *wanted)) if wanted and count else []
        self._shown = {entry["__CURSOR"] for entry in entries}
        return [line for entry in entries for line in self._lines(entry)]

    def follow(self, connection: "Connection", on_entry: Callable[[], None]) -> Iterator[LogLine]:
        """It ends only by raising ClusterError. `on_entry` is called for any unit's entry, as a sign of life."""
        # Units are picked here: journalctl expands a pattern once, and would miss a replica that starts later.
        place = [f"--after-cursor={self._cursor}"] if self._cursor else []
        for entry in _entries(connection, "--follow", "--no-tail", *place):
            on_entry()
            self._cursor = entry["__CURSOR"]
            if self._cursor not in self._shown:
                yield from self._lines(entry)
        raise ClusterError(f"{self._host}: journalctl has ended.")

    def _wants(self, unit: re.Match[str]) -> bool:
        return not self._services or service_of(unit["replica"]) in self._services

    def _lines(self, entry: Mapping[str, Any]) -> Iterator[LogLine]:
        # systemd's messages about a unit name it in UNIT. Anyone can write that field, so it counts only from PID 1.
        unit = _UNIT.fullmatch(_text(entry.get("UNIT" if entry.get("_PID") == "1" else "_SYSTEMD_UNIT")))
        if unit is None or not self._wants(unit):
            return
        moment = datetime.fromtimestamp(int(entry["__REALTIME_TIMESTAMP"]) / 1e6, UTC)
        for text in printable_lines(_text(entry.get("MESSAGE"))):
            yield {
                "time": moment.isoformat(timespec="microseconds"),
                "host": self._host,
                "service": service_of(unit["replica"]),
                "replica": unit["replica"],
                "part": cast("Part", unit["part"]),
                "text": text,
            }


def _entries(connection: "Connection", *options: str) -> Iterator[dict[str, Any]]:
    for line in lines_as_root(connection, ["journalctl", "--quiet", *_AS_JSON, *options]):
        try:
            entry = json.loads(line)
        except ValueError:
            continue  # A login script's greeting.
        if isinstance(entry, dict) and "__CURSOR" in entry:
            yield entry


def _text(field: Any) -> str:
    """A field with control codes comes as a list of bytes, and one that was given twice as a list of values."""
    if not isinstance(field, list):
        return field or ""
    if all(isinstance(item, int) for item in field):
        return bytes(field).decode(errors="replace")
    return "\n".join(map(_text, field))
