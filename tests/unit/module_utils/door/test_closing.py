"""A drained node's doors, with HAProxy's answers made up."""

import pytest

from ansible_collections.rackrail.vllm.plugins.module_utils.door import closing
from ansible_collections.rackrail.vllm.plugins.module_utils.watchdog.drained_doors import changes_for


def test_a_door_is_aside_only_while_another_host_has_it_open():
    states = {"door-a": "UP", "door-b": "UP", "door-c": "MAINT", "gateway": "MAINT"}
    assert changes_for(states, [{"open": ["door-a", "gateway"]}, {"open": []}]) == {"door-a": True, "door-c": False}


@pytest.mark.parametrize(
    ("state", "drained_for", "age", "is_emptying"),
    [
        ("UP", 1, "0s", True),
        ("UP", 5, "2m5s", False),
        ("MAINT", 5, "0s", True),
        ("MAINT", 70, "1m5s", True),
        ("MAINT", 70, "50s", False),
        ("MAINT", 400, "1h2m", False),
    ],
)
def test_a_drain_waits_for_the_requests_that_came_before_the_door_stepped_aside(
    monkeypatch, tmp_path, state, drained_for, age, is_emptying
):
    answers = {
        "show stat": f"# pxname,svname,status\nrelay_health,relay,{state}\n",
        "show sess": f"0x1: proto=tcpv4 fe=api be=relay age={age} calls=2\n0x2: proto=unix_stream fe=GLOBAL age=9m\n",
    }
    (tmp_path / "rackrail-door-llm.sock").touch()
    monkeypatch.setattr(closing, "_SOCKETS", tmp_path)
    monkeypatch.setattr(closing, "_tell", lambda __, command: answers[command])
    assert closing.is_emptying(drained_for) == is_emptying
