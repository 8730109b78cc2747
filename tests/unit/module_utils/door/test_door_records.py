"""What a node makes of a door's record, and of older ones."""

import json
import socket
from pathlib import Path

import pytest

from ansible_collections.rackrail.vllm.plugins.module_utils.base import paths, systemd
from ansible_collections.rackrail.vllm.plugins.module_utils.contracts.door import default_limits
from ansible_collections.rackrail.vllm.plugins.module_utils.door import front_door, router

# As release 0.1.0 recorded a service with two replicas.
RELEASED = {
    "hosts": [["gpu01", "192.168.50.2"]],
    "port": 8000,
    "engines": ["192.168.50.2:20000", "192.168.50.3:20000"],
    "prefill": [],
    "supervised": True,
    "keyed": True,
    "tls": False,
    "body_limit": 64,
    "router": {"policy": "consistent_hash", "connector": None, "discovery": None},
}
POOLS = {"prefill": ["192.168.50.4:20000"], "router": {**RELEASED["router"], "connector": "nixl"}}


@pytest.mark.parametrize(
    ("stored", "added"),
    [
        ({}, {"balance": "consistent_hash", "router": None}),
        ({"router": None}, {"balance": "least_busy"}),
        (POOLS, {"balance": "consistent_hash"}),
    ],
)
@pytest.mark.parametrize("runs_here", [True, False])
def test_a_record_from_before_the_relay_opens_and_is_to_be_rewritten(tmp_path, monkeypatch, stored, added, runs_here):
    monkeypatch.setattr(paths, "DOORS", tmp_path)
    monkeypatch.setattr(systemd, "state", lambda _: {"active": runs_here, "enabled": runs_here})
    record = tmp_path / "llm/door.json"
    record.parent.mkdir()
    record.write_text(json.dumps({"format": 1, "runs_here": runs_here, "door": RELEASED | stored}))
    state = front_door.read_door("llm")
    assert (
        state["door"] == front_door.read_description("llm") == RELEASED | stored | added | {"limits": default_limits()}
    )
    assert not state["is_current"]
    if not runs_here:
        record.write_text(json.dumps({"format": 1, "runs_here": False, "door": state["door"]}))
        assert front_door.read_door("llm")["is_current"]


def test_a_router_that_is_to_go_is_busy_while_it_has_a_connection():
    def connections():
        return router.connections("unit-test", Path("/proc/net/tcp").read_text())

    with socket.create_server((router.router_address("unit-test"), router.ROUTER_PORTS[1])) as server:
        assert connections() == 0
        with socket.create_connection(server.getsockname()), server.accept()[0]:
            assert connections() == 1
        assert connections() == 0
