"""A door's record: what the plan puts in it, and what a node makes of it and of older ones."""

import json
import socket
from pathlib import Path

import pytest
from clusters import Site, final_door, offline, service, steps_of
from models import LLAMA_8B

from ansible_collections.rackrail.vllm.plugins.module_utils.base import paths, systemd
from ansible_collections.rackrail.vllm.plugins.module_utils.contracts.door import default_limits
from ansible_collections.rackrail.vllm.plugins.module_utils.door import front_door, router
from ansible_collections.rackrail.vllm.plugins.plugin_utils.rollout import steps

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


def planned(**keys):
    return final_door(Site().plan(services={"llm": service(**keys)}))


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


@pytest.mark.parametrize(("batch", "limit"), [(6, 24), ("6", 24), (1024, 256)])
def test_one_request_cannot_queue_many_batches_before_the_others(batch, limit):
    assert planned(args={"max-num-seqs": batch})["limits"]["sequences"] == limit
    assert planned(args={"max-num-seqs": batch}, sequence_limit=500)["limits"]["sequences"] == 500


def test_a_prefill_pools_batch_does_not_limit_the_door():
    assert planned(prefill={"args": {"max-num-seqs": 1}}, decode={})["limits"]["sequences"] == 256


def test_the_limits_follow_the_services_settings():
    assert planned()["limits"] == default_limits()
    assert planned(model_config=LLAMA_8B)["limits"]["vocabulary"] == 128256
    args = {"allowed-media-domains": ["B.example.com"], "allowed-local-media-path": "/m", "enable-mm-embeds": False}
    limits = planned(args=args, sequence_limit=8)["limits"]
    assert (limits["sequences"], limits["media_domains"]) == (8, ["b.example.com"])
    assert limits["engine_flags"] == ["allowed-local-media-path"]
    assert planned(prompt_logprobs_limit=0)["limits"]["scored_tokens"] == 0
    assert planned(schema_limit=5000)["limits"]["schema_properties"] == 5000
    assert planned(args=args, media_domains=[])["limits"]["media_domains"] == []
    assert planned(args={"allowed-media-domains": "a.example.com"})["limits"]["media_domains"] == ["a.example.com"]


@pytest.mark.parametrize("keys", [{"sequence_limit": 8}, {"media_domains": "*"}, {"balance": "round_robin"}])
def test_a_changed_limit_rewrites_the_door_and_restarts_nothing(keys):
    site = Site()
    site.deploy(services={"llm": service()})
    plan = site.plan(services={"llm": service(**keys)})
    assert steps_of(plan, steps.ConfigureDoor)
    assert plan["services"]["llm"]["change"] == "none"


def test_the_router_of_prefill_and_decode_neither_retries_nor_shuts_clients_out():
    argv = offline(services={"llm": service(prefill={}, decode={})})["services"]["llm"]["router"]
    assert {"--disable-retries", "--disable-circuit-breaker"} <= set(argv)


def test_a_router_that_is_to_go_is_busy_while_it_has_a_connection():
    def connections():
        return router.connections("unit-test", Path("/proc/net/tcp").read_text())

    with socket.create_server((router.router_address("unit-test"), router.ROUTER_PORTS[1])) as server:
        assert connections() == 0
        with socket.create_connection(server.getsockname()), server.accept()[0]:
            assert connections() == 1
        assert connections() == 0
