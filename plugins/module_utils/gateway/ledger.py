"""Usage and the state of the limits, in one SQLite file that a host's workers share."""

from __future__ import annotations

import contextlib
import math
import operator
import sqlite3
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import datetime, timezone
from pathlib import Path
from typing import cast

from ..contracts.gateway import Key, UsageRow
from ..relay.refusals import Refusal
from .meters import Tally

FORMAT = 1
FOLDER = Path("/var/lib/rackrail-gateway")
FILE = "usage.sqlite"
DAY = 86400
_MINUTE = 60
# As long as OpenAI keeps a response.
_RESPONSE_DAYS = 30
_SCHEMA = f"""
BEGIN IMMEDIATE;
CREATE TABLE IF NOT EXISTS usage (
    day TEXT, key TEXT, model TEXT, {", ".join(f"{name} INTEGER NOT NULL" for name in Tally._fields)},
    PRIMARY KEY (day, key, model)) WITHOUT ROWID;
CREATE TABLE IF NOT EXISTS answers (key TEXT, status INTEGER, count INTEGER, PRIMARY KEY (key, status)) WITHOUT ROWID;
CREATE TABLE IF NOT EXISTS recent (key TEXT, number INTEGER, time REAL, PRIMARY KEY (key, number)) WITHOUT ROWID;
CREATE TABLE IF NOT EXISTS running (key TEXT, worker INTEGER, count INTEGER, PRIMARY KEY (key, worker)) WITHOUT ROWID;
CREATE TABLE IF NOT EXISTS responses (id TEXT PRIMARY KEY, key TEXT, service TEXT, day TEXT) WITHOUT ROWID;
CREATE INDEX IF NOT EXISTS responses_by_day ON responses (day);
PRAGMA user_version = {FORMAT};
COMMIT;
"""
_ADD_USAGE = f"""
INSERT INTO usage VALUES (?, ?, ?, {", ".join("?" for __ in Tally._fields)}) ON CONFLICT (day, key, model)
DO UPDATE SET {", ".join(f"{name} = {name} + excluded.{name}" for name in Tally._fields)}
"""
_ADD_ANSWERS = (
    "INSERT INTO answers VALUES (?, ?, ?) ON CONFLICT (key, status) DO UPDATE SET count = count + excluded.count"
)


def day_of(seconds: float) -> str:
    return datetime.fromtimestamp(seconds, timezone.utc).date().isoformat()


@dataclass
class Entries:
    """What a worker has yet to write. `usage` is by day, key and model, and `answers` by key and status."""

    usage: dict[tuple[str, str, str], Tally] = field(default_factory=dict)
    answers: Counter[tuple[str, int]] = field(default_factory=Counter)
    responses: list[tuple[str, str, str, str]] = field(default_factory=list)

    def add_usage(self, row: tuple[str, str, str], more: Tally) -> None:
        self.usage[row] = Tally(*map(operator.add, self.usage.get(row, Tally()), more))

    def add(self, other: Entries) -> None:
        for row, more in other.usage.items():
            self.add_usage(row, more)
        self.answers += other.answers
        self.responses += other.responses


class Ledger:
    """A commit reaches the kernel at once, so it survives a kill. `tidy` takes it to the disk."""

    def __init__(self, folder: Path) -> None:
        self._database = sqlite3.connect(folder / FILE, isolation_level=None)
        version = self._one("PRAGMA user_version")
        if version > FORMAT:
            raise sqlite3.DatabaseError(f"it has format {version}, from a newer Rackrail")
        if not version:
            self._database.execute("PRAGMA journal_mode = WAL")
            self._database.executescript(_SCHEMA)
        self._database.execute("PRAGMA synchronous = NORMAL")

    def close(self) -> None:
        self._database.close()

    def admit(self, name: str, key: Key, now: float, worker: int, running_here: int) -> None:
        """Raise a Refusal, or count one more request against the key's limits."""
        # Once with no lock, so that a key at its limit does not keep the others waiting for it.
        self._check(name, key, now, worker, running_here)
        if not (key["requests_per_minute"] or key["requests_at_once"]):
            return
        with self._transaction():
            number = self._check(name, key, now, worker, running_here)
            if limit := key["requests_per_minute"]:
                self._database.execute("INSERT INTO recent VALUES (?, ?, ?)", (name, number, now))
                self._database.execute("DELETE FROM recent WHERE key = ? AND number <= ?", (name, number - limit))
            if key["requests_at_once"]:
                self._database.execute("REPLACE INTO running VALUES (?, ?, ?)", (name, worker, running_here + 1))

    def _check(self, name: str, key: Key, now: float, worker: int, running_here: int) -> int:
        """Return the request's number among those of the key."""

        def over(setting: str, limit: int, wait: float) -> Refusal:
            return Refusal(
                f"The key {name} has reached its limit, {setting}: {limit}.", None, 429, max(1, math.ceil(wait))
            )

        spent = "SELECT total(prompt_tokens + completion_tokens) FROM usage WHERE day = ? AND key = ?"
        if (limit := key["tokens_per_day"]) and self._one(spent, day_of(now), name) >= limit:
            raise over("tokens_per_day", limit, DAY - now % DAY)
        elsewhere = "SELECT total(count) FROM running WHERE key = ? AND worker != ?"
        if (limit := key["requests_at_once"]) and self._one(elsewhere, name, worker) + running_here >= limit:
            raise over("requests_at_once", limit, 1)
        if not (limit := key["requests_per_minute"]):
            return 0
        number = int(self._one("SELECT max(number) FROM recent WHERE key = ?", name)) + 1
        age = now - self._one("SELECT time FROM recent WHERE key = ? AND number = ?", name, number - limit)
        # Another worker may have read the clock a moment later. A time far ahead is from before the clock was set.
        if abs(age) < _MINUTE:
            raise over("requests_per_minute", limit, _MINUTE - max(age, 0))
        return number

    def write(self, entries: Entries, worker: int, running_here: dict[str, int]) -> None:
        with self._transaction():
            run = self._database.executemany
            run(_ADD_USAGE, [(*row, *more) for row, more in entries.usage.items()])
            run(_ADD_ANSWERS, [(*row, count) for row, count in entries.answers.items()])
            # A client can choose a response's id, and must not take another's over.
            run("INSERT OR IGNORE INTO responses VALUES (?, ?, ?, ?)", entries.responses)
            run("REPLACE INTO running VALUES (?, ?, ?)", [(key, worker, count) for key, count in running_here.items()])

    def service_with(self, response: str, key: str) -> str | None:
        query = "SELECT service FROM responses WHERE id = ? AND key = ?"
        return next((service for (service,) in self._database.execute(query, (response, key))), None)

    def tidy(self, living_workers: list[int], now: float) -> None:
        with self._transaction():
            living = ", ".join(map(str, living_workers))
            self._database.execute(f"DELETE FROM running WHERE worker NOT IN ({living})")
            self._database.execute("DELETE FROM responses WHERE day < ?", (day_of(now - _RESPONSE_DAYS * DAY),))
        self._database.execute("PRAGMA wal_checkpoint(PASSIVE)")

    def usage(self, since: str = "", until: str = "9") -> list[UsageRow]:
        rows = self._database.execute("SELECT * FROM usage WHERE day BETWEEN ? AND ? AND requests > 0", (since, until))
        return [cast("UsageRow", dict(zip(("day", "key", "model", *Tally._fields), row))) for row in rows]

    def totals(self) -> Iterator[tuple[str, dict[str, str], float]]:
        """As samples for Prometheus."""
        counted = [name for name in Tally._fields if name != "unfinished"]
        query = f"SELECT key, model, {', '.join(f'sum({name})' for name in counted)} FROM usage GROUP BY key, model"
        for key, model, *sums in self._database.execute(query).fetchall():
            for name, value in zip(counted, sums):
                yield f"rackrail_gateway_{name}_total", {"key": key, "model": model}, value
        for key, status, count in self._database.execute("SELECT * FROM answers").fetchall():
            yield "rackrail_gateway_answers_total", {"key": key, "status": str(status)}, count

    def _one(self, query: str, *values: object) -> float:
        rows = self._database.execute(query, values).fetchall()
        return (rows[0][0] if rows else None) or 0

    @contextlib.contextmanager
    def _transaction(self) -> Iterator[None]:
        self._database.execute("BEGIN IMMEDIATE")
        with self._database:
            yield
