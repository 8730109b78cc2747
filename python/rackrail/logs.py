"""Merging the nodes' journals in time order."""

import contextlib
import heapq
import itertools
import queue
import threading
import time
from collections.abc import Callable, Generator, Iterator, Sequence
from operator import itemgetter
from typing import TYPE_CHECKING

from rackrail import ssh
from rackrail.errors import ClusterError, InputError, RackrailError
from rackrail.journal import Journal, LogLine
from rackrail.ssh.logins import Access, Login, LoginRefused

if TYPE_CHECKING:
    from rackrail.ssh.connection import Connection

# How long a new line waits for an older one from a slower node.
_HOLD_SECONDS = 0.3
_RETRY_SECONDS, _RETRY_REFUSED_SECONDS = 1, 20
# A reader that pauses, such as a pager, holds the nodes back instead of filling this machine's memory.
_MOST_WAITING = 20000


class _Reader(threading.Thread):
    """Reads one node. Its past lines go to `recent`, or the error to `fault`. New lines and notices go to `live`."""

    def __init__(
        self, login: Login, services: Sequence[str], count: int, live: "queue.Queue[LogLine | str] | None"
    ) -> None:
        super().__init__(daemon=True)
        self._login, self._count, self._live = login, count, live
        self._connection: Connection | None = None
        self._ended, self._has_cursor = threading.Event(), False
        self._reported: set[type] = set()
        self.journal, self.tried = Journal(login.name, services), threading.Event()
        self.recent: list[LogLine] = []
        self.fault: RackrailError | None = None

    def run(self) -> None:
        while not self._ended.is_set():
            try:
                with ssh.connect(self._login) as self._connection:
                    self._read(self._connection)
                return
            except RackrailError as error:
                refused = isinstance(error, (LoginRefused, InputError))
                if not self.tried.is_set():
                    self.fault = error
                elif type(error) not in self._reported:
                    self._send(str(error))
                self._reported.add(type(error))
                # Only a refusal at the start is final, because a node that is booting refuses logins too.
                if self._live is None or (refused and self.fault is error):
                    return
            finally:
                self.tried.set()
            self._ended.wait(_RETRY_REFUSED_SECONDS if refused else _RETRY_SECONDS)

    def close(self) -> None:
        self._ended.set()
        if self._connection:
            self._connection.close()

    def _read(self, connection: "Connection") -> None:
        recent = [] if self._has_cursor else self.journal.recent(connection, self._count)
        self._has_cursor = True
        if not self.tried.is_set():
            self.recent, recent = recent, []
            self.tried.set()
        if self._live is None or self._ended.is_set():
            return
        for line in itertools.chain(recent, self.journal.follow(connection, self._report_return)):
            self._send(line)

    def _report_return(self) -> None:
        if self._reported:
            self._send(f"{self._login.name} is back.")
        self._reported.clear()

    def _send(self, item: LogLine | str) -> None:
        while self._live and not self._ended.is_set():
            with contextlib.suppress(queue.Full):
                return self._live.put(item, timeout=0.5)
        return None


def merged_logs(
    access: Access,
    services: Sequence[str] = (),
    *,
    follow: bool = False,
    lines: int = 100,
    on_notice: Callable[[str], None] | None = None,
    stop: threading.Event | None = None,
) -> Generator[LogLine, None, None]:
    if lines < 0:
        raise InputError(f"{lines} is not a number of lines. Give 0 or more.")
    live: queue.Queue[LogLine | str] = queue.Queue(_MOST_WAITING)
    readers = [_Reader(login, services, lines, live if follow else None) for login in access.logins.values()]
    notify = on_notice or (lambda _: None)
    try:
        for reader in readers:
            reader.start()
        for reader in readers:
            reader.tried.wait()
        faults = [reader.fault for reader in readers if reader.fault]
        _refuse_bad_input(access, services, readers, faults)
        refused_by_all = sum(isinstance(fault, LoginRefused) for fault in faults) == len(readers)
        if follow and not refused_by_all:
            for fault in faults:
                notify(str(fault))
        # A merge, not a sort: one node's lines keep their order even if its clock has stepped back.
        recent = list(heapq.merge(*(reader.recent for reader in readers), key=itemgetter("time")))
        yield from recent[max(len(recent) - lines, 0) :]
        if follow and not refused_by_all:
            yield from _in_order(live, notify, stop or threading.Event())
        elif faults:
            raise ClusterError("\n".join(map(str, faults)))
    finally:
        for reader in readers:
            reader.close()


def _refuse_bad_input(
    access: Access, services: Sequence[str], readers: Sequence[_Reader], faults: Sequence[RackrailError]
) -> None:
    for fault in faults:
        if isinstance(fault, InputError):
            raise fault
    # A service that has left the inventory still has its log.
    known = {*access.services, *(name for reader in readers for name in reader.journal.services_found)}
    if unknown := [repr(name) for name in services if name not in known]:
        raise InputError(f"There is no service {', '.join(unknown)}. There are: {', '.join(sorted(known)) or 'none'}.")


def _in_order(
    live: "queue.Queue[LogLine | str]", notify: Callable[[str], None], stop: threading.Event
) -> Iterator[LogLine]:
    held: list[tuple[str, int, float, LogLine]] = []
    arrivals, latest = itertools.count(), dict[str, str]()
    while not stop.is_set():
        try:
            item = live.get(timeout=0.05)
        except queue.Empty:
            pass
        else:
            if isinstance(item, str):
                notify(item)
            else:
                place = latest[item["host"]] = max(item["time"], latest.get(item["host"], ""))
                heapq.heappush(held, (place, next(arrivals), time.monotonic() + _HOLD_SECONDS, item))
        while held and (held[0][2] <= time.monotonic() or len(held) > _MOST_WAITING):
            yield heapq.heappop(held)[3]
