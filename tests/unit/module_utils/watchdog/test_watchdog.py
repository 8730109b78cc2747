"""When a replica that was given up tries again. The lab's fault tests have the watchdog at work."""

import subprocess
import sys
import time

import pytest

from ansible_collections.rackrail.vllm.plugins.module_utils.base.programs import package_files
from ansible_collections.rackrail.vllm.plugins.module_utils.watchdog import program, retries

NODES = [["head", "10.0.0.2"], ["worker", "10.0.0.3"]]


@pytest.fixture
def world(monkeypatch):
    """Two supervisors of a replica that was given up a minute ago."""
    head = {"phase": "failed", "starts": 5, "since": time.time() - 60, "ticket": None}
    world = {"head": head, "worker": {**head, "phase": "waiting", "ticket": "a"}, "circumstances": "bad"}
    monkeypatch.setattr(retries, "circumstances", lambda _: world["circumstances"])
    monkeypatch.setattr(retries.wire, "ask_all", lambda hosts, *_: {host: world[host] for host in hosts})
    return world


def state(world, host, proven=1):
    spec = {"address": dict(NODES)[host], "group": {"nodes": NODES}, "watch_port": 1}
    accepted = {"release": proven, "probe": {}, "earlier": []}
    return {"spec": spec, "supervisor": world[host], "release": 1, "proven": accepted, "engine": {"active": True}}


@pytest.mark.parametrize("host", ["head", "worker"])
def test_it_rests_until_its_circumstances_change(world, host):
    retry = retries.Retry("llm")
    assert [retry.reason(state(world, host)) for _ in range(2)] == [None, None]
    world["circumstances"] = "good"
    assert "have changed" in retry.reason(state(world, host))


def test_the_head_takes_up_a_worker_that_has_restarted(world):
    retry = retries.Retry("llm")
    assert retry.reason(state(world, "head")) is None
    world["worker"]["ticket"] = None
    assert retry.reason(state(world, "head")) is None
    world["worker"]["ticket"] = "b"
    assert "another of its nodes" in retry.reason(state(world, "head"))


def test_it_tries_hourly_unless_it_has_never_served(world):
    world["head"]["since"] -= retries.HOUR
    assert retries.Retry("llm").reason(state(world, "head")) == "an hour has passed"
    assert retries.Retry("llm").reason(state(world, "head", proven=0)) is None


def test_the_watchdogs_package_has_all_that_it_imports(tmp_path):
    for name, text in package_files(program).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    subprocess.run(
        [sys.executable, "-E", "-S", "-c", "import rackrail_node.watchdog.program"], cwd=tmp_path, check=True
    )
