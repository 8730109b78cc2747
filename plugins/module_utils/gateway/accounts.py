"""A worker's way to the ledger and the access log. One thread does all that may wait for a disk."""

# Part of a program: it prints.
# pylint: disable=ansible-bad-function

from __future__ import annotations

import asyncio
import contextlib
import json
import operator
import os
import sqlite3
import time
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

from ..contracts.gateway import Key
from ..relay.refusals import Refusal
from .ledger import DAY, Entries, Ledger, day_of
from .meters import Meter, Tally

LOGS = Path("/var/log/rackrail-gateway")
_FLUSH_SECONDS, _COMPLAINT_SECONDS = 1, 60
# In each flush, so that nobody can fill the disk without a key.
_REFUSALS_LOGGED = 5
_Result = TypeVar("_Result")


@dataclass(eq=False)
class Account:
    """One request's. It has a `meter` from when an engine may have it, and `booked` is what has gone to the ledger."""

    key: str
    day: str
    model: str = ""
    service: str = ""
    meter: Meter | None = None
    recounted_tokens: int = 0
    keeps_response: bool = False
    booked: Tally = Tally()

    def tally(self) -> Tally:
        tally = self.meter.tally() if self.meter else Tally()
        return tally._replace(prompt_tokens=tally.prompt_tokens or self.recounted_tokens)


class Accounts:
    """While the ledger cannot be written, as on a full disk, requests pass and their usage waits in memory."""

    def __init__(self, folder: Path, logs: Path) -> None:
        self._folder, self._logs, self._thread = folder, logs, ThreadPoolExecutor(1)
        self._open: set[Account] = set()
        self._new, self._lines, self._refusals = Entries(), list[str](), 0
        # The rest is the thread's.
        self._ledger: Ledger | None = None
        self._unwritten, self._holders = Entries(), dict[str, set[Account]]()
        self._complained = 0.0
        self.is_behind = False

    async def admit(self, account: Account, key: Key) -> None:
        def in_thread() -> None:
            holders = self._holders.setdefault(account.key, set()) if key["requests_at_once"] else set()
            # A ledger that cannot be written may list requests that have long ended.
            with self._going_on("check the limits"):
                if not self.is_behind:
                    self._opened().admit(account.key, key, time.time(), os.getpid(), len(holders))
            holders.add(account)

        self._open.add(account)
        if key["requests_per_minute"] or key["tokens_per_day"] or key["requests_at_once"]:
            try:
                await self._run(in_thread)
            except Refusal:
                self._open.discard(account)
                raise

    async def settle(self, account: Account) -> None:
        """Book it and free its place. A client that gets the end of its answer after this can ask again at once."""
        if account in self._open or account.tally() != account.booked:
            self._open.discard(account)
            self._book(account)
            if account.keeps_response and account.meter and (response := account.meter.response_id):
                self._new.responses.append((response, account.key, account.service, account.day))
            await self._flush(account)

    def log(self, key: str, status: int, line: Mapping[str, object]) -> None:
        self._new.answers[key, status] += 1
        self._refusals += status in (401, 429)
        if status not in (401, 429) or self._refusals <= _REFUSALS_LOGGED:
            self._lines.append(json.dumps(line) + "\n")

    async def read(self, ask: Callable[[Ledger], _Result]) -> _Result:
        return await self._run(lambda: ask(self._opened()))

    async def keep_flushing(self) -> None:
        """Streams are booked as they go, so that a kill loses only their last second."""
        while True:
            await asyncio.sleep(_FLUSH_SECONDS)
            await self.flush()

    async def flush(self) -> None:
        for number, account in enumerate(list(self._open)):
            if account.meter and account.meter.has_begun:
                self._book(account)
            if number % 100 == 99:
                await asyncio.sleep(0)
        lines, self._lines, self._refusals = self._lines, [], 0
        if lines or self._new.usage or self.is_behind:
            await self._flush(None, "".join(lines))

    def _book(self, account: Account) -> None:
        if account.key and (now := account.tally()) != account.booked:
            more = Tally(*map(operator.sub, now, account.booked))
            self._new.add_usage((account.day, account.key, account.model), more)
            account.booked = now

    async def _flush(self, ended: Account | None, lines: str = "") -> None:
        new, self._new = self._new, Entries()

        def in_thread() -> None:
            self._unwritten.add(new)
            if ended:
                self._holders.get(ended.key, set()).discard(ended)
            is_written = False
            with self._going_on("write the usage"):
                running = {key: len(holders) for key, holders in self._holders.items()}
                self._opened().write(self._unwritten, os.getpid(), running)
                self._holders = {key: holders for key, holders in self._holders.items() if holders}
                self._unwritten, is_written = Entries(), True
            self.is_behind = not is_written
            if lines:
                with self._going_on("write the access log"), _log_of(self._logs, time.time()).open("ab", 0) as log:
                    log.write(lines.encode())

        await self._run(in_thread)

    async def _run(self, work: Callable[[], _Result]) -> _Result:
        """A client that hangs up does not keep it from being done."""
        return await asyncio.shield(asyncio.wrap_future(self._thread.submit(work)))

    def _opened(self) -> Ledger:
        self._ledger = self._ledger or Ledger(self._folder)
        return self._ledger

    @contextlib.contextmanager
    def _going_on(self, what: str) -> Iterator[None]:
        try:
            yield
        except (sqlite3.Error, OSError) as error:
            if time.time() - self._complained > _COMPLAINT_SECONDS:
                self._complained = time.time()
                print(f"rackrail: the gateway cannot {what}: {error}", flush=True)


def _log_of(logs: Path, seconds: float) -> Path:
    return logs / f"access-{day_of(seconds)}.jsonl"


def prune_logs(logs: Path, days: int) -> None:
    oldest = _log_of(logs, time.time() - days * DAY)
    for log in logs.glob("access-*.jsonl"):
        if log < oldest:
            log.unlink()
