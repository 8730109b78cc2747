"""Live progress on standard error: a row for each host on a terminal, and a line for each change elsewhere."""

from collections import Counter
from typing import Self

from rich.console import Console
from rich.live import Live
from rich.spinner import Spinner
from rich.table import Table
from rich.text import Text

from rackrail.events import Event

_MARKS = {"ok": Text("✓", "green"), "changed": Text("✓", "yellow"), "failed": Text("✗", "red")}


class HostProgress:
    def __init__(self, *, with_notices: bool = False, is_preview: bool = False) -> None:
        """A preview is a run with --check. None of its lines may read as if something had been done."""
        self._is_preview = is_preview
        self._with_notices, self._notices = with_notices, set[str]()
        self._console = Console(stderr=True)
        self._latest: dict[str, Event] = {}
        self._changes: Counter[str] = Counter()
        self._spinner = Spinner("dots")
        self._live = Live(console=self._console, get_renderable=self._table, transient=True, redirect_stdout=False)

    def __enter__(self) -> Self:
        if self._is_preview:
            self._console.out("This is only a check. Nothing is changed.", highlight=False)
        if self._console.is_terminal:
            self._live.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._live.stop()

    def show(self, event: Event) -> None:
        if event.kind == "notice":
            if self._with_notices and event.text not in self._notices:
                self._notices.add(event.text)
                self._console.print(Text(f"Note: {event.text}", "yellow"), soft_wrap=True)
            return
        self._latest[event.host] = event
        self._changes[event.host] += event.kind == "changed"
        if not self._console.is_terminal and event.kind in ("changed", "progress"):
            self._console.out(f"{event.host}: {self._text(event)}", highlight=False)

    def _text(self, event: Event) -> str:
        if not self._is_preview:
            return event.text
        return f"[{'would change' if event.kind == 'changed' else 'checking'}] {event.text}"

    def _table(self) -> Table:
        table = Table.grid(padding=(0, 2))
        for host, event in list(self._latest.items()):
            changes = Text(f"{self._changes[host]} {'to change' if self._is_preview else 'changed'}", "dim")
            table.add_row(_MARKS.get(event.kind, self._spinner), Text(host, "bold"), changes, Text(self._text(event)))
        return table
