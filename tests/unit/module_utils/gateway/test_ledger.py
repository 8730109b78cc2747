import contextlib
import sqlite3

import pytest

from ansible_collections.rackrail.vllm.plugins.module_utils.gateway import accounts, ledger
from ansible_collections.rackrail.vllm.plugins.module_utils.gateway.meters import Tally
from ansible_collections.rackrail.vllm.plugins.module_utils.relay.refusals import Refusal

MIDNIGHT = 20_000 * 86400
FREE = dict.fromkeys(("requests_per_minute", "tokens_per_day", "requests_at_once"))


@pytest.fixture
def opened(tmp_path):
    with contextlib.closing(ledger.Ledger(tmp_path)) as opened:
        yield opened


def wait(opened, seconds, worker=1, **limits):
    """0 if the request passes."""
    try:
        opened.admit("team", FREE | limits, MIDNIGHT + seconds, worker, 0)
    except Refusal as refusal:
        return refusal.retry_after
    return 0


def test_no_sixty_seconds_have_more_requests_than_the_limit(opened):
    assert [wait(opened, at, requests_per_minute=2) for at in (0, 50, 59, 60, 61, 110)] == [0, 0, 1, 0, 49, 0]
    assert [wait(opened, 111, requests_per_minute=limit) for limit in (1, 3)] == [59, 0]
    assert wait(opened, -3600, requests_per_minute=1) == 0


def test_a_days_tokens_come_back_at_midnight(opened):
    entries = ledger.Entries()
    for model in ("a", "b"):
        entries.add_usage((ledger.day_of(MIDNIGHT), "team", model), Tally(1, 3, 2))
    opened.write(entries, 1, {})
    assert [wait(opened, at, tokens_per_day=10) for at in (0, 86399, 86400)] == [86400, 1, 0]
    assert wait(opened, 0, tokens_per_day=11) == 0
    assert (len(opened.usage(until="2024-10-04")), opened.usage(since="2024-10-05")) == (2, [])


def test_a_dead_workers_requests_stop_counting(opened):
    assert [wait(opened, 0, worker, requests_at_once=1) for worker in (1, 2)] == [0, 1]
    opened.tidy([2], MIDNIGHT)
    assert wait(opened, 0, 2, requests_at_once=1) == 0


def test_a_newer_format_is_refused_and_left_as_it_is(opened, tmp_path):
    with contextlib.closing(sqlite3.connect(tmp_path / ledger.FILE)) as database:
        assert database.execute("PRAGMA user_version").fetchone() == (1,)
        database.execute("PRAGMA user_version = 2")
    with pytest.raises(sqlite3.DatabaseError, match="format 2"):
        ledger.Ledger(tmp_path)


def test_only_old_access_logs_are_deleted(tmp_path):
    names = ["access-2020-01-01.jsonl", "access-2999-01-01.jsonl", "notes.txt"]
    for name in names:
        (tmp_path / name).touch()
    accounts.prune_logs(tmp_path, 30)
    assert sorted(path.name for path in tmp_path.iterdir()) == names[1:]
