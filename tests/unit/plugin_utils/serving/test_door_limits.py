"""The limits and the router that the plan gives a door."""

import pytest
from clusters import Site, final_door, offline, service, steps_of
from models import LLAMA_8B

from ansible_collections.rackrail.vllm.plugins.module_utils.contracts.door import default_limits
from ansible_collections.rackrail.vllm.plugins.plugin_utils.rollout import steps


def planned(**keys):
    return final_door(Site().plan(services={"llm": service(**keys)}))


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
