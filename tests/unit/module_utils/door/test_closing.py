"""A drained node's doors, with HAProxy's answers made up."""

import pytest

from ansible_collections.rackrail.vllm.plugins.module_utils.door import closing
from ansible_collections.rackrail.vllm.plugins.module_utils.watchdog.drained_doors import changes_for


@pytest.fixture
def haproxy(monkeypatch, tmp_path):
    def answer(relay="UP", api="OPEN", age="0s", **backends):
        rows = [f"{name},BACKEND,{status}" for name, status in {"engines": "UP", **backends}.items()]
        answers = {
            "show stat": "\n".join(
                ["# pxname,svname,status", f"api,FRONTEND,{api}", f"relay_health,relay,{relay}", *rows]
            ),
            "show sess": f"0x1: proto=tcpv4 fe=api be=relay age={age}\n0x2: proto=unix fe=GLOBAL age=9m\n",
        }
        monkeypatch.setattr(closing, "_tell", lambda __, command: answers[command])

    (tmp_path / "rackrail-door-llm.sock").touch()
    monkeypatch.setattr(closing, "_SOCKETS", tmp_path)
    return answer


@pytest.mark.parametrize(
    ("said", "state"),
    [({}, "open"), ({"engines": "DOWN"}, "unready"), ({"router": "DOWN"}, "unready"), ({"api": "PAUSED"}, "closed")],
)
def test_a_door_is_open_only_if_it_can_serve(haproxy, said, state):
    haproxy(**said)
    assert closing.read_states() == {"door-llm": state}


def test_a_door_is_aside_only_while_another_host_has_it_open():
    states = {"door-a": "open", "door-b": "open", "door-c": "aside", "door-d": "closed", "gateway": "aside"}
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
    haproxy, state, drained_for, age, is_emptying
):
    haproxy(relay=state, age=age)
    assert closing.is_emptying(drained_for) == is_emptying
