"""Prefill and decode."""

import json

import pytest
from clusters import Site, fallback_of, offline, option, refused, service, steps_of, subjects_of, todo_of

from ansible_collections.rackrail.vllm.plugins.plugin_utils.rollout import steps

FOUR = [f"gpu0{number}" for number in range(1, 5)]


def pools(prefill=(), decode=(), **keys):
    return {"services": {"llm": service(prefill=dict(prefill), decode=dict(decode), **keys)}}


def replicas(plan):
    return {replica["name"]: replica["nodes"] for replica in plan["services"]["llm"]["replicas"]}


def transfer(node):
    return json.loads(option(node, "--kv-transfer-config"))


def test_amds_two_prefill_and_two_decode_nodes():
    plan = offline(hosts=FOUR, gpu_model="MI300X", services={"llm": {"recipe": "deepseek-r1-pd"}})
    llm, (prefill, decode) = plan["services"]["llm"], replicas(plan).values()
    assert [[node["host"] for node in nodes] for nodes in (prefill, decode)] == [FOUR[:2], FOUR[2:]]
    assert [pool["layout"]["data"] for pool in llm["pools"].values()] == [16, 16]
    assert [transfer(node)["kv_role"] for node in prefill + decode] == ["kv_producer"] * 2 + ["kv_consumer"] * 2
    assert ["NONE" in option(nodes[0], "--compilation-config") for nodes in (prefill, decode)] == [True, False]
    for head in (prefill[0], decode[0]):
        extra = transfer(head)["kv_connector_extra_config"]
        assert f"{extra['proxy_ip']}:{extra['proxy_ping_port']}" == option(
            {"argv": llm["router"]}, "--vllm-discovery-address"
        )
        assert (extra["http_port"], extra["qp_per_transfer"]) == (option(head, "--port"), 4)
        assert option(head, "--served-model-name") == "llm"


def test_a_pools_keys_lie_over_the_recipes():
    llm = {"recipe": "deepseek-r1-pd", "prefill": {"hosts": "gpu03,gpu04", "args": {"max_num_seqs": 7}}}
    prefill, decode = replicas(offline(hosts=FOUR, gpu_model="MI300X", services={"llm": llm})).values()
    assert (prefill[0]["host"], decode[0]["host"]) == ("gpu03", "gpu01")
    assert [option(nodes[0], "--max-num-seqs") for nodes in (prefill, decode)] == ["7", None]
    assert "NONE" in option(prefill[0], "--compilation-config")


def test_nixl_on_one_node_with_layouts_of_their_own():
    given = pools({"layout": {"tensor": 2}, "replicas": 2}, {"layout": {"tensor": 4}})
    found = replicas(offline(hosts=["gpu01"], gpu_model="H100", **given))
    assert list(found) == ["llm.prefill", "llm.prefill.r2", "llm.decode"]
    nodes = [replica[0] for replica in found.values()]
    assert sorted(gpu for node in nodes for gpu in node["gpus"]) == list(range(8))
    assert {(transfer(node)["kv_connector"], node["env"]["VLLM_NIXL_SIDE_CHANNEL_HOST"]) for node in nodes} == {
        ("NixlConnector", "192.168.50.2")
    }
    assert len({node["env"]["VLLM_NIXL_SIDE_CHANNEL_PORT"] for node in nodes}) == 3


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"services": {"llm": service(prefill={})}}, "Add `decode: {}`"),
        ({"services": {"llm": service(connector="nixl")}}, "no effect without pools"),
        ({"services": {"llm.decode": service()}}, "reserved for a service's replicas and pools"),
        (pools({"port": 1}), "llm.prefill.port: this setting is shared by both pools"),
        (pools({"host": "a"}), "Did you mean hosts?"),
        (pools(connector="moriio"), "only on AMD's GPUs"),
        (pools(decode={"layout": {"tensor": 4, "pipeline": 2}}), "cannot decode in a pipeline"),
        (pools(engine={"image": "old", "version": "0.8.5"}), "has no NixlConnector"),
        (pools(args={"kv-transfer-config": {"kv_role": "kv_both"}}), "Rackrail sets the connector and the role"),
    ],
)
def test_pools_that_cannot_work(given, message):
    assert message in refused(offline, gpu_model="H100", **given)


def test_moris_router_is_on_one_node():
    assert "announce themselves to one router" in refused(offline, gpu_model="MI300X", **pools(door_hosts="gpu*"))


def proved_as_pair(plan):
    return [step.subject for step in steps_of(plan, steps.Prove) if step.as_pair]


def test_the_pair_is_proved_once_both_are_there_and_a_pool_changes_alone():
    site = Site()
    assert proved_as_pair(site.deploy(**pools())) == ["llm.decode"]
    assert todo_of(site.plan(**pools())) == {}
    changed = site.plan(**pools({"args": {"seed": 1}}))
    assert subjects_of(changed, steps.Halt) == proved_as_pair(changed) == ["llm.prefill"]
    assert [step.through_door for step in steps_of(changed, steps.Verify)] == [True, True]
    assert "no other replica to serve meanwhile" in changed["notices"][0]


def test_a_new_engine_is_for_both_pools_at_once():
    site = Site()
    site.deploy(**pools())
    plan = site.plan(**pools(engine={"image": "example/vllm-openai:newer"}))
    (withdrawal,) = steps_of(plan, steps.Withdraw, "llm.prefill")
    assert (withdrawal.state, withdrawal.replicas) == ("halted", {"gpu02": ["llm.decode"]})
    assert proved_as_pair(plan) == ["llm.decode"]


def test_a_run_that_was_cut_off_before_the_pair_was_proved_can_still_go_back():
    site = Site()
    for seed in (1, 2):
        site.deploy(**pools({"args": {"seed": seed}}))
    site.facts["gpu01"]["services"]["llm.prefill"]["proven"]["probe"]["provisional"] = True
    plan = site.plan(**pools({"args": {"seed": 2}}))
    assert (steps_of(plan, steps.Halt), proved_as_pair(plan)) == ([], ["llm.prefill"])
    assert fallback_of(plan, "llm.prefill").release == 1


def test_a_service_turns_into_pools_and_back():
    site = Site()
    for given, names in (({}, {"llm"}), (pools(), {"llm.prefill", "llm.decode"}), ({}, {"llm"})):
        site.deploy(**given)
        assert {name for facts in site.facts.values() for name in facts["services"]} == names
        assert todo_of(site.plan(**given)) == {}
