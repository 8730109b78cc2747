"""The lock on a node, and its renewal on thousands."""

import os
import shutil
import subprocess
import threading

import pytest
from running import eventually

from ansible_collections.rackrail.vllm.plugins.module_utils.base import run_lock
from ansible_collections.rackrail.vllm.plugins.plugin_utils.actions.lock_renewals import AT_ONCE, SLOW_SECONDS, Renewals

RUN = {"id": "a"}


@pytest.fixture
def set_uptime(tmp_path, monkeypatch):
    """Sets the uptime of a node that a run has locked 1,000 s after its boot."""
    for name in ("FOLDER", "KEPT", "_UPTIME"):
        monkeypatch.setattr(run_lock, name, tmp_path / name)
    monkeypatch.setattr(run_lock, "_since_boot", run_lock._uptime)

    def set_to(seconds, *, reboot=False):
        (tmp_path / "_UPTIME").write_text(f"{seconds}.00 7.00\n")
        if reboot:
            shutil.rmtree(run_lock.FOLDER)

    set_to(1000)
    assert not run_lock.is_held()
    assert run_lock.take(RUN, []) is None
    run_lock.keep(RUN)
    return set_to


def test_a_lock_is_held_for_a_minute_after_each_renewal_whatever_the_clock_does(set_uptime):
    set_uptime(1050)
    subprocess.run(run_lock.renewal(RUN), check=True)
    os.utime(run_lock.FOLDER / "a.json", (0, 0))
    set_uptime(1110)
    assert run_lock.is_held()
    set_uptime(1111)
    assert not run_lock.is_held()
    assert run_lock.take({"id": "b"}, []) is None


def test_it_outlasts_a_reboot_until_the_run_should_be_back(set_uptime):
    set_uptime(400, reboot=True)
    assert run_lock.is_held()
    set_uptime(570)
    assert run_lock.take({"id": "b"}, [])["id"] == "a"
    set_uptime(590)
    assert not run_lock.is_held()


def test_one_that_was_left_over_does_not_come_back_long_after_a_reboot(set_uptime):
    set_uptime(5000, reboot=True)
    assert not run_lock.is_held()


def test_nor_does_one_that_was_let_go(set_uptime):
    subprocess.run(run_lock.release(RUN), check=True)
    assert not run_lock.is_held()
    set_uptime(10, reboot=True)
    assert not run_lock.is_held()


def test_every_one_of_4096_nodes_is_renewed_and_let_go_while_many_are_silent():
    renewals, calls, back = Renewals(RUN), [], threading.Event()

    def node(number):
        def execute(argv):
            calls.append((number, argv[0]))
            return number >= 2 * AT_ONCE or back.wait()

        return execute

    for number in range(4096):
        renewals.add(str(number), node(number), 0)
    now = run_lock.RENEW_SECONDS
    try:
        for silent in (AT_ONCE, 2 * AT_ONCE):
            renewals.renew(now)
            renewals.renew(now)
            eventually(lambda silent=silent: len(calls) == silent)
            now += SLOW_SECONDS
        eventually(lambda: renewals.renew(now) or len(calls) == 4096, pause=0)
        assert not renewals.release(now)
    finally:
        back.set()
    eventually(lambda: renewals.release(now), pause=0)
    assert sorted(calls) == [(number, program) for number in range(4096) for program in ("rm", "sh")]
